"""The Tasks pane, with its view of schedules."""
