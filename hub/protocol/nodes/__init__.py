"""Wire models of nodes: their records, pauses, directory entries and inbound policies."""
