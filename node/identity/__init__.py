"""A node's keys, signed audit chain and recovery."""
