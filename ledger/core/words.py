"""Takes a message's words away, and tells whether some others are the same ones."""

from django.utils.crypto import salted_hmac

from ledger.core.book import Book
from ledger.core.content import if_a_code
from ledger.models import Message
from ledger.states import Halt
from ledger.values.look_alike import figures


def redact(book: Book, message: Message) -> None:
    """Empty all that could quote the text. The dedupe key, the state, the provider's ids and the cost stay."""
    _empty(book, message)
    message.code = if_a_code(message.code)
    message.detail = str(Halt(message.code).label) if message.code in Halt.values else ""
    for attempt in book.attempts(message):
        attempt.error_detail = ""
        attempt.error_code, attempt.provider_state = if_a_code(attempt.error_code), if_a_code(attempt.provider_state)


def redact_secret(book: Book, message: Message) -> None:
    """Redact a sensitive message that has only just ended, and so may well be repeated.

    Its digests stay for the guards, under the secret key, so that the database alone does not let anyone guess a code.
    The reason for a failure stays too, since adapters keep a provider's own words out of a sensitive message's.
    """
    sealed = _sealed_fingerprint(message), _seal(message.wording)
    _empty(book, message)
    message.fingerprint, message.wording = sealed


def _empty(book: Book, message: Message) -> None:
    message.title = message.text = message.why_again = ""
    # A digest of a short text gives the text away to anyone who can guess it.
    message.variables = message.fingerprint = message.other_wordings = None
    message.wording, message.redacted_at = 0, message.redacted_at or book.now


def has_wording(message: Message, wording: int) -> bool | None:
    """Say whether the message was asked for in the words with this digest. None means that nobody can tell."""
    if not message.redacted_at:
        return message.wording == wording
    return message.wording == _seal(wording) if message.wording else None


def are_alike(message: Message, other: Message) -> bool:
    """Say whether a reader would take `other`, which may be redacted, for the same text to the same person."""
    if message.fingerprint is None:
        return False
    if other.redacted_at:
        return other.fingerprint == _sealed_fingerprint(message)
    return other.fingerprint == message.fingerprint and _figures(other) == _figures(message)


def _figures(message: Message) -> list[str]:
    return figures(f"{message.title} {message.text}")


def _sealed_fingerprint(message: Message) -> int:
    return _seal(message.fingerprint, *_figures(message))


def _seal(*parts: object) -> int:
    return int.from_bytes(salted_hmac("sealed words", repr(parts), algorithm="sha256").digest()[:8], signed=True)
