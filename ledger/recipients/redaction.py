"""Takes the words out of messages, for retention and for erasure alike."""

from ledger.core import progress, words
from ledger.core.book import Book
from ledger.models import Event, Message
from ledger.states import Halt, State


def stop(book: Book, message: Message, reason: Halt) -> bool:
    """Make no further call for the message, and return whether one was still possible."""
    if not progress.is_unfinished(book, message) or (message.halt and message.state != State.DEAD):
        return False
    progress.halt_and_note(book, message, reason)
    return True


def redact(book: Book, messages: list[Message], reason: Halt) -> None:
    """Stop the messages and empty their words. The dedupe key, the state, the provider's ids and the cost all stay."""
    for message in messages:
        stop(book, message, reason)
        words.redact(book, message)
        message.metadata = None
    Event.objects.filter(message__in=[message.id for message in messages], note__gt="").update(note="")
