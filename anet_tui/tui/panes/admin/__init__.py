"""The Admin pane, and a file for each of its views."""
