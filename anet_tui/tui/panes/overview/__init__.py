"""The Overview pane: what waits for the user, who sends tasks to whom, and recent activity."""
