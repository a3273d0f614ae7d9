"""Incoming chat messages: store each, check its sender, and turn it into a command or task."""
