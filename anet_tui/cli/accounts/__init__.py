"""Commands for users, networks, tokens and joining machines."""
