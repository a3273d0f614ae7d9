"""The Messages pane."""
