from ledger.providers.vonage.adapter import Vonage

__all__ = ["Vonage"]
