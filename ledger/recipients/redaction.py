"""Takes the words out of messages, for retention and for erasure alike."""

import re

from ledger.core import progress
from ledger.core.book import Book
from ledger.models import Event, Message
from ledger.states import Halt, State

_CODE = re.compile(r"[\w.-]{0,40}")


def stop(book: Book, message: Message, reason: Halt) -> bool:
    """Returns whether a further call was still possible."""
    if not progress.is_unfinished(book, message) or (message.halt and message.state != State.DEAD):
        return False
    progress.halt_and_note(book, message, reason)
    return True


def redact(book: Book, messages: list[Message], reason: Halt) -> None:
    """The dedupe key, the state, the provider's ids and the cost all stay."""
    for message in messages:
        stop(book, message, reason)
        _empty(book, message)
    Event.objects.filter(message__in=[message.id for message in messages], note__gt="").update(note="")


def _empty(book: Book, message: Message) -> None:
    message.title = message.text = ""
    # A digest of a short text gives the text away to anyone who can guess it.
    message.variables = message.fingerprint = message.other_wordings = None
    message.wording, message.code = 0, if_a_code(message.code)
    message.detail = str(Halt(message.code).label) if message.code in Halt.values else ""
    message.redacted_at = message.redacted_at or book.now
    book.save(message)
    for attempt in book.attempts(message):
        kept = ("", if_a_code(attempt.error_code), if_a_code(attempt.provider_state))
        if kept != (attempt.error_detail, attempt.error_code, attempt.provider_state):
            attempt.error_detail, attempt.error_code, attempt.provider_state = kept
            book.save(attempt)


def if_a_code(said: str) -> str:
    """Where a provider put a sentence in place of a code, it could be quoting the person or their text."""
    return said if _CODE.fullmatch(said) else ""
