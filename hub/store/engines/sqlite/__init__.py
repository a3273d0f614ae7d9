"""The store on SQLite, and its migrations."""
