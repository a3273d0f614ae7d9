"""The JSON-RPC methods that the gateway serves."""
