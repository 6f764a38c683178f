"""Statements that every turn runs.

On SQLite, executing one through SQLAlchemy costs three times what the statement itself does. So
SQLAlchemy compiles it, once, and the driver runs it. That saves about a tenth of a short
turn's CPU.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

from sqlalchemy import Connection, Dialect, Select, TextClause, UpdateBase, bindparam, text
from sqlalchemy.types import TypeEngine

from .engine import is_postgres
from .sqlite import driver_of


class Compiled(NamedTuple):
    sql: str
    parameters: list[str]
    encoders: list[tuple[int, Callable[[Any], Any]]]  # For the few parameters that need one.


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> Sequence[Any]: ...


class Prepared:
    """A statement that is compiled once. Results aren't decoded, so select no JSON or boolean."""

    def __init__(self, statement: Select[*tuple[Any, ...]] | TextClause | UpdateBase) -> None:
        self.statement = statement
        self._compiled: dict[tuple[str, ...], Compiled] = {}

    @classmethod
    def sql(cls, sql: str, **types: TypeEngine[Any]) -> Self:
        typed = (bindparam(name, type_=kind) for name, kind in types.items())
        return cls(text(sql).bindparams(*typed))

    def run(self, connection: Connection, values: Mapping[str, Any]) -> Cursor:
        # On Postgres, SQLAlchemy is needed to detect a lost connection.
        if is_postgres(connection):
            return connection.execute(self.statement, values)
        names = tuple(values)  # They choose the columns that an INSERT or UPDATE sets.
        if names not in self._compiled:
            self._compiled[names] = self._compile(connection.dialect, names)
        sql, parameters, encoders = self._compiled[names]
        bound = list(map(values.__getitem__, parameters))
        for place, encode in encoders:
            bound[place] = encode(bound[place])
        return driver_of(connection).execute(sql, bound)

    def _compile(self, dialect: Dialect, names: Sequence[str]) -> Compiled:
        compiled = self.statement.compile(dialect=dialect, column_keys=list(names))
        parameters = list(compiled.positiontup or ())
        types = (compiled.binds[name].type.dialect_impl(dialect) for name in parameters)
        encoders = enumerate(kind.bind_processor(dialect) for kind in types)
        return Compiled(str(compiled), parameters, [(at, one) for at, one in encoders if one])
