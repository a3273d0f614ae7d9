"""Helpers that every layer uses: background tasks, back-off, clocks and open files."""
