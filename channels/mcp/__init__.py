"""Channels provided by MCP plugins that use Claude Code's channel protocol."""
