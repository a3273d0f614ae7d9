"""The event log: writing it with each change, and reading it back."""
