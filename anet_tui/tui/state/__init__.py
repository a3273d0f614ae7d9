"""What the control room knows of the network, kept current by the hub's events."""
