from ledger.providers.twilio.adapter import Twilio

__all__ = ["Twilio"]
