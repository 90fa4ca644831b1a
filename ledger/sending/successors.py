"""A successor is a new message in place of another: a resend, an edit, a replacement or a new wording.

A message has at most one, so making it twice is impossible. Like any message, it passes ledger.sending.sequence.
"""

from ledger import ids
from ledger.core import charges, progress
from ledger.core.book import Book
from ledger.models import Message
from ledger.states import NOT_SENT, WAITING, Halt, State, Succession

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


def past(book: Book, message: Message) -> list[Message]:
    """Return all that the message follows from, nearest first."""
    messages = [message]
    while messages[-1].predecessor_id:
        messages += book.messages([messages[-1].predecessor_id])
    return messages[1:]


def under_key(messages: list[Message]) -> list[Message]:
    """Keep those of a chain that are for the key which its first message claimed, and not for another recipient."""
    first, *rest = messages
    return [first, *(m for m in rest if not m.recipient or natural_key(m) == first.dedupe_key)]


def standing(messages: list[Message]) -> Message:
    """Choose the latest that has gone out or still may. If all have ended unsent, choose the last."""
    return next((message for message in reversed(messages) if message.state not in NOT_SENT), messages[-1])


def all_unsent(messages: list[Message]) -> bool:
    return all(message.state in NOT_SENT for message in messages)


def wordings(book: Book, message: Message, among: list[Message]) -> list[Message]:
    """Keep those that are the same text as this message, in its words or in others. At most one should go out."""
    if book.run(message).closes_at:
        # A run that smsguard opened is shared by every conversation with that person, so other words may be another's.
        return [other for other in among if other is message]
    key = natural_key(message)
    return [other for other in among if natural_key(other) == key]


def earlier_wording(message: Message) -> Message | None:
    """Find the message under the same key that this one corrects or follows, without a book."""
    key, earlier = natural_key(message), []
    while message.predecessor:
        message = message.predecessor
        earlier += [message] if natural_key(message) == key else []
    return standing(earlier[::-1]) if earlier else None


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
    """Add the successor after `original`, which ends its chain. It claims its own key where that is free.

    Where that key has only messages that ended unsent, it follows those as well, so that the key's callers hear of it.
    """
    holder = holder_of_key(book, successor)
    successor.dedupe_key = ids.successor_key(original.id) if holder else natural_key(successor)
    successor.predecessor_id, successor.succession = original.id, why
    successor.times_asked_again = original.times_asked_again + bool(successor.why_again)
    holders = chain(book, holder) if holder else []
    if holders and all_unsent(holders):
        holders[-1].successor_id = successor.id
    original.successor_id = successor.id
    book.save(successor)


def make_way(book: Book, original: Message) -> None:
    """Stop a message that has not gone out, and free its slot of the run for the one that takes its place."""
    if original.state in WAITING:
        progress.halt(book, original, Halt.REPLACED)
    charges.free_slot(book, original)


def stop_predecessors(book: Book, message: Message) -> None:
    """Stop the earlier wordings that could still go out, now that this one goes in their place."""
    if not message.predecessor_id:
        return
    for earlier in wordings(book, message, past(book, message)):
        if progress.is_unfinished(book, earlier) and (not earlier.halt or earlier.state == State.DEAD):
            progress.halt_and_note(book, earlier, Halt.REPLACED)
