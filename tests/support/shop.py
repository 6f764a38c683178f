from tests.support.processes import ROOT
from tests.support.server import Host

SHOP = ROOT / "examples/shop"


def shop_in(folder, provider):
    return Host(folder, provider, app="app.main:app", options=["--app-dir", str(SHOP)])
