"""The `agent://` relay, through which clients reach gateways that only connect outward."""
