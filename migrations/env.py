"""Run by `orchestrator.store.upgrade`, inside its one transaction."""

from alembic import context

from orchestrator.store.upgrade import migration_options

context.configure(context.config.attributes["connection"], **migration_options())
context.run_migrations()
