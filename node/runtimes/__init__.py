"""Runtimes: the ways a node can run an agent."""
