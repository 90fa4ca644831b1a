"""The ways in which the ledger turns a caller away."""

from uuid import UUID


class LedgerError(Exception):
    """Nothing was changed. The message is written for the caller, whether an agent or a person."""


class Invalid(LedgerError):
    def __init__(self, field: str, detail: str) -> None:
        super().__init__(detail)
        self.field = field


class NotPossible(LedgerError):
    """The message or run is no longer in a state that allows what a person asked."""


class KeyTaken(NotPossible):
    """A resend would go to a recipient who already has a message under the same run, step and purpose."""

    def __init__(self, message_id: UUID) -> None:
        super().__init__("This recipient already has a message for the same run, step and purpose.")
        self.message_id = message_id


class KeyRevoked(LedgerError):
    pass


class NoProvider(LedgerError):
    pass


class Overloaded(LedgerError):
    def __init__(self) -> None:
        super().__init__("smsguard is overloaded, and claimed nothing. Repeat the same call shortly.")


class Unrecorded(Exception):
    """A provider was called, and the database would not take the outcome. Its lease will lapse."""
