"""Alembic runs this with the connection that `database.Database` has opened."""

from alembic import context

from gazelab.capture.crowd.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
