"""Commands for nodes' keys, chains and receipts."""
