"""CommHub's and aginx's node files, which count only once the operator has approved them."""
