"""SQL for tasks and their files."""
