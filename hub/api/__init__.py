"""The hub's HTTP and in-process interfaces. They only translate; the services hold the rules."""
