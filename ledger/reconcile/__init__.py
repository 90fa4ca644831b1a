"""Compares the ledger with each provider's bill."""
