"""Tables and named statements, for SQLite and PostgreSQL."""
