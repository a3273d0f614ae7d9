"""Outgoing chat messages: answers and notices, queued until the service accepts them."""
