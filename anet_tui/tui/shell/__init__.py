"""The frame around the panes: the main screen, its keys and its terminal."""
