"""Helpers shared by several runtimes."""
