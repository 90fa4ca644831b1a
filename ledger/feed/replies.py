"""Reads the replies that belong to an agent, in the order in which its feed announced them."""

from uuid import UUID

from ledger import ids
from ledger.errors import Invalid
from ledger.feed import cursors, events
from ledger.models import Message, Reply
from ledger.providers import registry
from ledger.providers.webhooks import Inbound
from ledger.recipients.replies import receive
from ledger.states import Succession


def page(
    agent_id: int,
    after: str | None,
    limit: int,
    *,
    latest: int,
    run_id: UUID | None = None,
    message_id: UUID | None = None,
) -> events.Page:
    """Return the replies after a cursor: all of them, those in one run, or those to one message."""
    start = _start(agent_id, after, latest)
    found = Reply.objects.filter(agent_id=agent_id, sequence__gt=start.sequence)
    if run_id:
        found = found.filter(message__run_id=run_id)
    if message_id:
        found = found.filter(message_id__in=_with_successors(message_id))
    rows = list(events.reply_rows(found.order_by("sequence"))[:limit])
    end = cursors.after_sequence(agent_id, rows[-1]["sequence"]) if rows else start
    return events.Page([events.of_reply(row) for row in rows], end.cursor)


def simulate(agent_id: int, number: str, text: str, *, to: str = "") -> events.Json:
    """Receive a made-up reply in the sandbox, and return it. Its `id` is None unless it reached this test agent."""
    inbound = Inbound(str(ids.new_id()), number, text, to=to)
    receive(registry.SANDBOX, inbound, sandbox=True, agent_id=agent_id)
    stored = Reply.objects.filter(provider=registry.SANDBOX, provider_message_id=inbound.message_id)
    return events.of_reply(events.reply_rows(stored).get())


def _start(agent_id: int, after: str | None, latest: int) -> cursors.Place:
    """Return the place after which to read. `after` is a cursor, or the id of a reply."""
    if after is None:
        return cursors.after_sequence(agent_id, 0)
    try:
        reply_id = UUID(after)
    except ValueError:
        return cursors.read(after, agent_id, latest)
    sequence = Reply.objects.filter(agent_id=agent_id, public_id=reply_id).values_list("sequence", flat=True).first()
    if sequence is None:
        raise Invalid("after", "after is not the id of one of this agent's replies. Give an earlier `next_cursor`.")
    return cursors.after_sequence(agent_id, sequence)


def _with_successors(message_id: UUID) -> list[UUID]:
    """List the message and those sent in its place, since the person answers the text that they got.

    A new wording is a further text, which may be another caller's, so the list stops there.
    """
    chain = []
    following: UUID | None = message_id
    while following:
        chain.append(following)
        replaced = Message.objects.filter(id=following).exclude(successor__succession=Succession.NEW_WORDING)
        following = replaced.values_list("successor_id", flat=True).first()
    return chain
