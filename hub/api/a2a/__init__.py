"""The A2A 1.0 interface, which serves each node as an agent."""
