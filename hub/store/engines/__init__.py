"""The databases under the store: one interface, with SQLite and PostgreSQL behind it."""
