"""Exclusion rules, the ledger, splits and pseudonyms."""
