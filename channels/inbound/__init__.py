"""From a chat to anet: store each message, check its sender, and make a command or a task of it."""
