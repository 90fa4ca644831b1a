"""A successor is a new message in place of another: a resend, an edit, a replacement or a new wording.

A message has at most one, so making it twice is impossible. Like any message, it passes ledger.sending.sequence.
"""

from ledger import ids
from ledger.core import progress
from ledger.core.book import Book
from ledger.models import Message
from ledger.states import WAITING, Halt, State, Succession

# How often a caller may ask, with `why_again`, for other words under one key.
MOST_TIMES_ASKED_AGAIN = 3


def may_ask_again(message: Message) -> bool:
    return message.times_asked_again < MOST_TIMES_ASKED_AGAIN


def chain(book: Book, first: Message) -> list[Message]:
    """Return the message and all that follow from it, in order."""
    messages = [first]
    while messages[-1].successor_id:
        messages += book.messages([messages[-1].successor_id])
    return messages


def under_key(messages: list[Message]) -> list[Message]:
    """Keep those of a chain that are for the key which its first message claimed, and not for another recipient."""
    first, *rest = messages
    return [first, *(m for m in rest if not m.recipient or natural_key(m) == first.dedupe_key)]


def spoken_for(messages: list[Message]) -> Message:
    """Choose the message that a repeat of the key hears of. An operator's resend is only mentioned on its original."""
    first, *rest = messages
    return next((message for message in reversed(rest) if message.succession != Succession.RESEND), first)


def natural_key(message: Message) -> str:
    """Return the key that a caller who asked for this message would have."""
    if message.in_reply_to:
        return ids.reply_key(message.agent_id, message.in_reply_to, message.step_id)
    parts = (message.channel, message.run_id, message.step_id, message.purpose, message.recipient)
    return ids.dedupe_key(message.agent_id, *parts)


def holder_of_key(book: Book, message: Message) -> Message | None:
    """Find the message that has claimed this one's natural key, even if it has not been written yet."""
    key = natural_key(message)
    book.rows.select(Message, "dedupe_key", [key])
    return next((other for other in book.rows.in_hand(Message).values() if other.dedupe_key == key), None)


def link(book: Book, original: Message, successor: Message, why: Succession) -> None:
    """Add the successor to the book. It claims its own recipient's key where that is free."""
    is_taken = holder_of_key(book, successor) is not None
    successor.dedupe_key = ids.successor_key(original.id) if is_taken else natural_key(successor)
    successor.predecessor_id, successor.succession = original.id, why
    successor.times_asked_again = original.times_asked_again + bool(successor.why_again)
    original.successor_id = successor.id
    book.save(successor)


def make_way(book: Book, original: Message) -> None:
    """Stop a message that has not gone out, and free its slot of the run for the one that takes its place."""
    if original.state in WAITING:
        progress.halt(book, original, Halt.REPLACED)
    if original.admitted_at:
        book.run(original).used -= 1
        original.admitted_at = None


def stop_predecessors(book: Book, message: Message) -> None:
    """Stop the earlier wordings that still wait, now that a person has let this one go in their place."""
    while message.predecessor_id and message.succession in (Succession.NEW_WORDING, Succession.EDIT):
        [earlier] = book.messages([message.predecessor_id])
        if earlier.recipient != message.recipient:
            return
        if earlier.state in WAITING or earlier.state == State.SENDING or earlier.due_at:
            progress.halt_and_note(book, earlier, Halt.REPLACED)
        message = earlier
