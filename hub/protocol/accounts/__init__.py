"""Wire models of accounts: users, networks, tokens, storage and the audit log."""
