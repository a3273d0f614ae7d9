"""Commands for chat channels."""
