from ledger.providers.apns.adapter import Apns

__all__ = ["Apns"]
