"""What recipients text back. Every reply is kept, and one that asks us to stop or start again is heeded."""

import re
from contextlib import suppress
from dataclasses import replace

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ledger import ids
from ledger.core.content import LONGEST_TEXT, storable
from ledger.models import ConsentRecord, Event, OptOut, Reply
from ledger.providers import registry
from ledger.providers.reads import ReceivesWebhooks
from ledger.providers.webhooks import Inbound
from ledger.recipients import conversations, opt_outs, possible_opt_outs, reply_parts
from ledger.recipients.intent import reader
from ledger.recipients.intent.reader import Intent
from ledger.recipients.opt_outs import Origin
from ledger.values import phones

_E164 = re.compile(r"\+[1-9][0-9]{6,14}")
# On one of these alone, a provider that keeps a block list of its own adds the person to it.
_CARRIER_KEYWORDS = {"STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"}


def receive(provider: str, inbound: Inbound, *, sandbox: bool = False, agent_id: int | None = None) -> Reply | None:
    """Store a reply and act on it. Return nothing for one that came before, or that still lacks some of its parts.

    A `sandbox` reply changes only the sandbox's list. With `agent_id`, no other agent can get the reply.
    """
    inbound = _storable(inbound)
    if inbound.part is None:
        return _receive(provider, inbound, sandbox=sandbox, agent_id=agent_id)
    joined = reply_parts.add(provider, inbound, inbound.part)
    return _receive_joined(joined) if joined else None


def receive_unfinished() -> None:
    """Read the long replies whose other parts have not come in time."""
    for joined in reply_parts.overdue():
        _receive_joined(joined)
    reply_parts.forget_old()


def _receive_joined(joined: reply_parts.Joined) -> Reply | None:
    reply = _receive(joined.provider, _storable(joined.inbound), is_whole=joined.is_whole)
    reply_parts.mark_joined(joined)
    return reply


def _receive(
    provider: str, inbound: Inbound, *, is_whole: bool = True, sandbox: bool = False, agent_id: int | None = None
) -> Reply | None:
    """Each reply acts once. Its row outlives erasure, so that a replay of an old one is always known."""
    intent = _intent(inbound, is_whole)
    number, now = inbound.phone, timezone.now()
    content = {"number": number, "text": inbound.text, "to": inbound.to, "sandbox": sandbox, "received_at": now}
    with transaction.atomic():
        reply, is_new = Reply.objects.get_or_create(content, provider=provider, provider_message_id=inbound.message_id)
        if is_new:
            sent_at = min(inbound.sent_at or now, now)
            origin = Origin(
                OptOut.Source.REPLY, Event.BY_PROVIDER, "", sandbox, provider, reply.to, reply.id, at=sent_at
            )
            if intent == Intent.OPT_OUT:
                opt_outs.announce([number], origin)
            conversations.deliver(reply, agent_id)
            _heed(reply, inbound, intent, origin)
    if not is_new:
        return None
    # Should we die here, each of these texts is still checked before it is sent.
    if intent == Intent.OPT_OUT:
        opt_outs.stop_waiting([number], sandbox=sandbox)
    elif intent == Intent.LIKELY:
        possible_opt_outs.hold_waiting(number, sandbox=sandbox)
    return reply


def _storable(inbound: Inbound) -> Inbound:
    phone = storable(inbound.phone, 20)
    # A number that the library does not know is kept as it is: the text came from it, so it exists.
    with suppress(phones.BadNumber):
        phone = phones.identify(inbound.phone)
    return replace(
        inbound,
        message_id=storable(inbound.message_id, 255),
        phone=phone,
        text=storable(inbound.text, LONGEST_TEXT),
        to=storable(inbound.to, 200),
    )


def _intent(inbound: Inbound, is_whole: bool) -> Intent:
    if not _E164.fullmatch(inbound.phone):
        return Intent.ORDINARY
    providers_reading = {"STOP": Intent.OPT_OUT, "START": Intent.START}.get(inbound.opt_out_type)
    intent = providers_reading or reader.read(inbound.text)
    if is_whole:
        return intent
    # The missing parts may turn its meaning round.
    return Intent.LIKELY if intent in (Intent.OPT_OUT, Intent.LIKELY) else Intent.ORDINARY


def _heed(reply: Reply, inbound: Inbound, intent: Intent, origin: Origin) -> None:
    if intent == Intent.OPT_OUT:
        is_keyword = inbound.opt_out_type == "STOP" or inbound.text.strip().upper() in _CARRIER_KEYWORDS
        opt_outs.insert([reply.number], replace(origin, blocked_by_provider=is_keyword))
        opt_outs.audit(ConsentRecord.Kind.OPTED_OUT, origin, reply.number)
    elif intent == Intent.LIKELY:
        possible_opt_outs.insert(reply, origin)
    elif intent == Intent.START:
        if opt_outs.withdraw(reply.number, _ended_by_start(reply), origin):
            origin.record(ConsentRecord.Kind.START_IGNORED, ids.number_digest(reply.number)).save()
    elif inbound.opt_out_type == "YES":
        opt_outs.withdraw(reply.number, _at_same_number(reply) & _providers_own_block(reply), origin)


def _ended_by_start(reply: Reply) -> Q:
    """Match what the person asked for by text at this number of ours. Nobody's START ends what staff recorded."""
    requests = Q(source=OptOut.Source.REPLY)
    adapter = registry.get(reply.provider)
    if isinstance(adapter, ReceivesWebhooks) and adapter.start_ends_block:
        requests |= _providers_own_block(reply)
    return requests & _at_same_number(reply)


def _providers_own_block(reply: Reply) -> Q:
    return Q(blocked_by_provider=True, provider=reply.provider)


def _at_same_number(reply: Reply) -> Q:
    """Match requests made at the number that got this reply, or at a number that we were not told."""
    digits = reply.to.removeprefix("+")
    return Q(our_number__in=["", digits, f"+{digits}"])
