"""The folders that a run works in: its worktree, its files, and what it could not send."""
