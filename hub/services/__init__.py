"""The hub's business logic. Each rule is implemented once, here."""
