"""`agent://`: this machine's nodes as JSON-RPC over TCP, and the client of that protocol."""
