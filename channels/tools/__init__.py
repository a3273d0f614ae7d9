"""Give a run the tools of the channel that its task came from."""
