"""The store on PostgreSQL, which several hubs can share. It needs the `postgres` extra."""
