"""Adds `anet mcp` to the settings of coding agents, and removes it."""
