"""Fetch a node's tasks, run them, and report how they ended."""
