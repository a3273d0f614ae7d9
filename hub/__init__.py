"""The hub, which stores all tasks, nodes and accounts and enforces their rules."""
