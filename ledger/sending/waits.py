"""Why a message that is due may still not leave. Each function returns whether it has put the message off."""

from datetime import timedelta

from ledger.core import progress
from ledger.core.book import Book
from ledger.models import Message
from ledger.sending import guards, history
from ledger.sending.facts import Facts
from ledger.states import IN_LINE, Channel, Hold, State

# A message in line is made due when the one ahead of it ends. This only guards against missing that.
LOOK_AGAIN = timedelta(minutes=1)
ALWAYS_QUIET_WAIT = timedelta(hours=1)


def wait_for_its_time(book: Book, message: Message, facts: Facts) -> bool:
    """Put it off until the time that was booked, and then until quiet hours end."""
    until = guards.end_of_quiet_hours(book, message, facts) or book.now + ALWAYS_QUIET_WAIT
    if until <= book.now:
        return False
    message.due_at = until
    if message.state == State.QUEUED and until == message.send_at:
        message.code = message.detail = ""
    elif message.state == State.QUEUED:
        message.code, message.detail = Hold.QUIET_HOURS.value, "It is quiet hours for the recipient."
    return True


def wait_for_a_person(book: Book, message: Message, facts: Facts) -> bool:
    """Hold it if the recipient may have opted out since, or if it is a booking that now follows close on its twin."""
    if guards.may_have_opted_out(book, message, facts):
        reason = Hold.POSSIBLE_OPT_OUT
    elif message.send_at and message.state == State.QUEUED and _follows_its_twin(book, message, facts):
        reason = Hold.LOOK_ALIKE
    else:
        return False
    # One that may have gone out cannot be held, so the repeat of its call only waits.
    message.due_at = book.now + LOOK_AGAIN
    progress.hold_waiting(book, message, reason)
    return True


def _follows_its_twin(book: Book, message: Message, facts: Facts) -> bool:
    """Bookings that were far apart come together after a pause or an outage."""
    if Hold.LOOK_ALIKE in (message.lifted or ()):
        return False
    place = history.place_in_line(message)
    twins = guards.look_alikes(book, message, facts)
    return any(history.place_in_line(twin) < place for twin in twins)


def wait_in_line(book: Book, message: Message, facts: Facts) -> bool:
    """Put it behind the agent's earlier text to the same handset, while that one is on its way."""
    if message.channel != Channel.SMS or message.state != State.QUEUED:
        return False
    found = history.last_ahead(message, facts.others(message))
    if found is None:
        return False
    [ahead] = book.messages([found.id])
    ahead.followers = sorted({*(ahead.followers or ()), str(message.id)})
    message.due_at = book.now + LOOK_AGAIN
    message.code, message.detail = IN_LINE, "It leaves as soon as an earlier text to this recipient has."
    return True
