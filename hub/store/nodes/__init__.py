"""SQL for nodes, their names and their directory entries."""
