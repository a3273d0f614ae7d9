"""The control room. Its layers import one way: shell, panes, dialogs, widgets, state, input."""
