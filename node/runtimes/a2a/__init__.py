"""The runtime that forwards tasks to a remote A2A agent."""
