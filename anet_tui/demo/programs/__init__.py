"""The demo's agents. Each is an ordinary program, with no model behind it."""
