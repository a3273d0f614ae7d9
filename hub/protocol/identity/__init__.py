"""Signatures, key logs, agent cards and receipts."""
