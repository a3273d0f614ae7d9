"""Rules for agents' requests for permission."""
