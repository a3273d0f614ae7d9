"""Commands that start, stop and inspect the daemon and its hub."""
