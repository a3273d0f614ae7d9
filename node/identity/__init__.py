"""A node's keys."""
