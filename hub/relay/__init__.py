"""The `agent://` relay, through which clients reach gateways that can only dial out."""
