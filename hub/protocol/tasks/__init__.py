"""Wire models of tasks: their lifecycle, their files, and a node's work on them."""
