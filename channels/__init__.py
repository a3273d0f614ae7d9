"""Chat services as a way to the agents."""
