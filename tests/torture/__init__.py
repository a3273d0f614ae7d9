"""Real processes under faults, and a checker of the promises. See docs/reliability.md."""
