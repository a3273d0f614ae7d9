"""The parts that panes and dialogs are built from."""
