"""The `agent://` protocol, shared by gateways, relays and clients."""
