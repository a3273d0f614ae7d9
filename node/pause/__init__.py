"""Stop a node from starting tasks: pauses, usage limits, draining and takeovers."""
