"""The database engines under the store: one interface, for SQLite and PostgreSQL."""
