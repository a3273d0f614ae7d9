"""Backs up a home to one file, and restores it."""
