"""The Approvals pane: its queue, a case for each kind of request, and the rules."""
