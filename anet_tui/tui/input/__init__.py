"""Keys, the actions that they run, and pasted text."""
