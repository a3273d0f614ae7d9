"""Wire models of payments: skills, quotes and the ledger."""
