"""Rules for messages, which start no run."""
