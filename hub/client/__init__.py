"""The clients with which nodes and people connect to a hub."""
