"""The wire models and rules that the hub, nodes and clients share. No I/O."""
