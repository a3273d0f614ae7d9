"""Commands for `agent://` addresses: the gateway, the relay and `anet ask`."""
