import json
import tarfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.app.channels.fakes.telegram import Telegram
from tests.support.postgres import query
from tests.upgrade.installation import FIXTURES


@dataclass(frozen=True)
class Old:
    """One archive, unpacked."""

    folder: Path
    is_postgres: bool
    answers: dict


@pytest.fixture
def unpack(tmp_path):
    def unpack(name):
        with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
            archive.extractall(folder := tmp_path / name, filter="data")
        answers = json.loads((folder / "answers.json").read_text("utf-8"))
        return Old(folder, name == "postgres", answers)

    return unpack


@pytest.fixture
def database(new_database):
    return new_database()


@pytest.fixture
def old(unpack, database):
    """What the old release wrote on the kind of database that this test has."""
    return unpack("postgres" if database else "sqlite")


@pytest.fixture
def old_data(old, database):
    """The variables that point a command at the old release's data, as a crash left it."""
    if old.is_postgres:
        query(database["CHATLOOM_DATABASE_URL"], (old.folder / "dump.sql").read_text("utf-8"))
    return database | {"CHATLOOM_DATA_DIR": str(old.folder / "data")}


@pytest.fixture
def telegram():
    with closing(Telegram()) as fake:
        yield fake
