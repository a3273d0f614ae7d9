"""Deliver events inside a hub, between hubs, and to clients."""
