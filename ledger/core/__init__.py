"""The transaction, and state from attempts."""
