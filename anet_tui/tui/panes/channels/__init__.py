"""The chat services that this machine's daemon runs."""
