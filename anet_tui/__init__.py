"""The control room (terminal UI), the command line, and the daemon that both use."""
