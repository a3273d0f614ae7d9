"""Rules for payments: skill calls, quotes and the ledger."""
