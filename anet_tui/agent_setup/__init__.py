"""Registers `anet mcp` in the settings of coding agents, and takes it out again."""
