"""Run any program as an agent."""
