"""The Overview: what waits, who works for whom, and how it has been going."""
