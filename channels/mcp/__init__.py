"""Chat services behind a plugin that speaks the channel protocol of Claude Code."""
