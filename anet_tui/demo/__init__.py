"""`anet demo`: two real daemons on throw-away homes, with small programs as their agents."""
