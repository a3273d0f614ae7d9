"""Commands for skills, credit and spending limits."""
