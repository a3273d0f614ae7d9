"""The dialogs that open over a pane."""
