"""A server's database, from beside it, for what no route stores or shows."""

import json
from contextlib import contextmanager

from chatloom.services.storage.database import open_log
from tests.support.commands import chatloom


@contextmanager
def transaction(server):
    url = server.environment.get("CHATLOOM_DATABASE_URL")
    with open_log(server.data, url, read_only=True) as database, database.writer.begin() as opened:
        yield opened


def rows(server, statement):
    with transaction(server) as connection:
        return [tuple(row) for row in connection.exec_driver_sql(statement)]


def exported(server, type, *arguments):
    """An export's lines of this type."""
    done = chatloom(server, "export", *arguments)
    assert done.returncode == 0, done.stderr
    return [line for line in map(json.loads, done.stdout.splitlines()) if line["type"] == type]
