"""Alembic's entry point. Migrations run inside the transaction that `db.schema` has begun."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
