"""The `agent://` gateway, which serves local nodes as JSON-RPC over TCP, and its client."""
