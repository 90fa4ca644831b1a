"""The push adapters' entries in the contract suite: see tests.providers.entry.Entry."""

ENTRIES = []
