"""Rules for accounts: users, networks, tokens, invites, quotas and the audit log."""
