"""Channels: connect chat services, such as Telegram, to agents."""
