"""How a worker sends whatever is due. Start with sender.py."""

from ledger.sending.drain.sender import Sender, claim

__all__ = ["Sender", "claim"]
