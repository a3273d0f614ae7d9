"""Rules for tasks: sending, running, answering, retrying and ending them."""
