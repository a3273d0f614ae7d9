"""The frame around the panes: the main screen, its header, and the user's keymap."""
