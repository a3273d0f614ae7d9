"""Rules for nodes: names, presence, pauses, the directory and inbound policies."""
