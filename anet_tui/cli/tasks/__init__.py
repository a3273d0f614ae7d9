"""Commands that send, follow and manage tasks."""
