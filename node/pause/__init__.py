"""Keep a node from its queue: pauses, usage limits, draining and takeovers."""
