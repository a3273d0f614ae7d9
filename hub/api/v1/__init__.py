"""The `/v1` routes, which anet's own clients and nodes use."""
