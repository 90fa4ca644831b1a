"""Whole copies of the ledger: a backup, and the move from SQLite to PostgreSQL."""
