"""What a person is told about each message that they acted on."""

from typing import NamedTuple

from ledger.core import content
from ledger.errors import Invalid
from ledger.models import Message

LONGEST_NOTE = 1000


class Change(NamedTuple):
    message: Message
    done: bool = True
    # Why it was not done.
    obstacle: str = ""


def unchanged(message: Message, needed: str) -> Change:
    return Change(message, False, f"It is {message.state}, not {needed}, so nothing was changed.")


def check_note(note: str) -> None:
    content.check_storable("note", note)
    if len(note) > LONGEST_NOTE:
        raise Invalid("note", f"The note has {len(note):,} characters; shorten it to {LONGEST_NOTE:,} or fewer.")
