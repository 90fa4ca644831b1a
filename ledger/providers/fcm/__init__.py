from ledger.providers.fcm.adapter import Fcm

__all__ = ["Fcm"]
