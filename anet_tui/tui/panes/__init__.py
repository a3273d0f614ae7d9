"""The panes, each in a folder. `registry` lists them."""
