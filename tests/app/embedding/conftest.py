import pytest

from chatloom import Chatloom
from tests.support.processes import ROOT
from tests.support.scripts import unique

CONFIG = f"""
drain_time = "1s"

[profiles.default]
tools = [
    "{ROOT.as_posix()}/tests/support/user_code.py:who_asks",
    "{ROOT.as_posix()}/tests/support/user_code.py:draw",
]

[profiles.vip]
"""


@pytest.fixture
def new_loom(tmp_path, provider):
    """Makes a Chatloom with data of its own. Other keywords are its variables."""

    def new_loom(identify=None, config=CONFIG, **variables):
        folder = tmp_path / unique()
        folder.mkdir()
        (folder / "chatloom.toml").write_text(config, "utf-8")
        usual = {"LLM_BASE_URL": provider.base_url, "LLM_MODEL": "scripted"}
        environment = {**usual, "CHATLOOM_DATA_DIR": str(folder / "data"), **variables}
        return Chatloom(folder / "chatloom.toml", identify=identify, environment=environment)

    return new_loom
