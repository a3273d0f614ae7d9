"""Make a hub's database safe to start after a restore."""
