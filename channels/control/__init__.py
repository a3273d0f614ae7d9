"""Manage channels over the daemon's control socket."""
