"""The client that the commands and the control room share, and operations built on it."""
