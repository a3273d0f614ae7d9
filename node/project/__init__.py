"""Import CommHub and aginx node files. They take effect only after the operator approves."""
