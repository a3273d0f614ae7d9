"""A node's definition and its folder in the home."""
