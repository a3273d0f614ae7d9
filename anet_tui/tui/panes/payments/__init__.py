"""The Payments pane."""
