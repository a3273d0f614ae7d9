"""The `agent://` protocol, as gateways, relays and clients share it."""
