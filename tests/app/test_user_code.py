"""What the config file names is imported as the user's own program would import it."""

import subprocess
import sys

import pytest

from tests.support.scripts import calls, says
from tests.support.server import Server, clean_environment

PRELUDE = """
from pathlib import Path
from chatloom.agent.errors import SetupError
from chatloom.app.settings.user_code import load as load_from

def load(reference, folder="."):
    try:
        return load_from(reference, Path(folder).resolve(), "tools")
    except SetupError as error:
        return str(error)
"""
ORDERS = {"services/__init__.py": "", "services/orders.py": "ORDERS = ['teapot']"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def run(tmp_path):
    """Runs a script among these files, in a process of its own. Returns what it prints."""

    def run(files, script):
        write(tmp_path, {**files, "main.py": PRELUDE + script})
        command, environment = [sys.executable, "-W", "error", "main.py"], clean_environment()
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    return run


def test_a_served_tool_imports_its_owners_packages_and_hides_no_library(tmp_path, provider):
    tool = "from services.orders import ORDERS\nimport app, db\n"
    tool += "def lookup():\n    return [*ORDERS, app.NAME, db.NAME]"
    project = {
        **ORDERS,
        "app.py": "NAME = 'my app'",
        "db/__init__.py": "NAME = 'my db'",
        "shop/tools.py": tool,
        "PIL.py": "raise SystemExit('it hid Pillow')",
        "chatloom.toml": '[profiles.default]\ntools = ["shop.tools:lookup"]',
    }
    write(tmp_path / "project", project)
    config = str(tmp_path / "project/chatloom.toml")
    with Server(tmp_path / "elsewhere", provider, CHATLOOM_CONFIG=config) as server:
        events = server.user().stream(provider.script(calls("lookup"), says("Done")))
        assert server.user().send("Look", images=["AAAA"]).status_code == 422

    (result,) = [event.data["content"] for event in events if event.name == "tool_result"]
    assert result.replace(", ", ",") == '["teapot","my app","my db"]'


@pytest.mark.parametrize("first", ["import shop.tools", ""], ids=["host first", "tool first"])
def test_both_spellings_give_the_module_that_the_host_has(run, first):
    script = f"""
{first}
found = [load("shop.tools:STATE"), load("shop/tools.py:STATE"), load(" ./shop/tools.py : STATE")]
import shop.tools
print([state is shop.tools.STATE for state in found])"""

    assert run({"shop/tools.py": "STATE = []"}, script) == "[True, True, True]"


@pytest.mark.parametrize("first", ["import services.orders", ""], ids=["host first", "tool first"])
def test_relative_imports_work_and_make_no_second_copy(run, first):
    files = {
        **ORDERS,
        "state.py": "SEEN = []",
        "helpers.py": "from . import state\nfrom .services.orders import ORDERS",
        "tools.py": "from .helpers import ORDERS, state\nBOTH = ORDERS, state.SEEN",
    }
    script = f"""
{first}
orders, seen = load("tools.py:BOTH")
import services.orders, state
print(orders is services.orders.ORDERS, seen is state.SEEN, load("tools:BOTH")[0] is orders)"""

    assert run(files, script) == "True True True"


def test_a_package_may_import_from_the_folder_above_it(run):
    files = {
        "bot/tools.py": "from .parts import NAME",
        "bot/parts/__init__.py": "from .deep import NAME",
        "bot/parts/deep.py": "from ..names import NAME",
        "bot/names.py": "NAME = 'Mei'",
    }

    assert run(files, "print(load('tools.py:NAME', 'bot'))") == "Mei"


@pytest.mark.parametrize("marker", ["shop/__init__.py", "shop/no_init"])
def test_a_config_file_inside_the_hosts_package_gets_that_packages_modules(run, marker):
    files = {marker: "", "shop/db.py": "ROWS = []", "shop/tools.py": "from .db import ROWS"}
    script = "import shop.db\nprint(load('tools.py:ROWS', 'shop') is shop.db.ROWS)"

    assert run(files, script) == "True"


def test_the_running_script_is_not_run_again(run):
    script = "STATE = []\nprint(load('main.py:STATE') is load('main:STATE') is STATE)"

    assert run({}, script) == "True"


def test_a_file_may_have_a_librarys_name_or_another_folders_files(run):
    files = {
        "a/calendar.py": "NAME = 'my calendar'",
        "a/tools.py": "NAME = 'a'",
        "b/tools.py": "NAME = 'b'",
        "c.d/my-tools.py": "from .names import NAME",
        "c.d/names.py": "NAME = 'c'",
    }
    script = """
print(load("calendar.py:NAME", "a"), load("calendar:NAME", "a"), sep=", ")
print(load("tools.py:NAME", "a"), load("tools:NAME", "b"), load("../c.d/my-tools.py:NAME", "a"))
import calendar
print(calendar.isleap(2028), load("textwrap:dedent").__name__)"""

    assert run(files, script).splitlines() == ["my calendar, my calendar", "a b c", "True dedent"]


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("tools.py", "write 'tools.py' as file.py:name or package.module:name"),
        ("tools.txt.:x", "as file.py:name or package.module:name"),
        ("absent.py:x", "there is no file"),
        ("services.absent:x", "there is no module services.absent"),
        ("services.orders:x", "services.orders has no x"),
        ("needy:x", "needy raised ModuleNotFoundError(\"No module named 'absent'\")"),
        ("dates.py:x", "another module is named calendar too: import yours as `.calendar`"),
    ],
)
def test_what_cannot_be_loaded_is_named(run, reference, cause):
    files = {
        **ORDERS,
        "needy.py": "import absent",
        "calendar.py": "x = 1",
        "dates.py": "from calendar import x",
    }
    files = {f"bot/{name}": text for name, text in files.items()}
    printed = run(files, f"print(load({reference!r}, 'bot'))")

    assert printed.startswith("tools: ") and cause in printed
