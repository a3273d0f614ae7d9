"""The classes that panes are built on."""
