"""What recipients text back: STOP suppresses their number, START lifts that, and everything is kept."""

import re
from contextlib import suppress
from datetime import datetime
from unicodedata import normalize

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from ledger.core.content import LONGEST_TEXT, storable
from ledger.models import Event, OptOut, Reply
from ledger.providers import registry
from ledger.providers.reads import ReceivesWebhooks
from ledger.providers.webhooks import Inbound
from ledger.recipients import opt_outs
from ledger.values import phones

# Matched against the letters alone. A reply must say nothing else: "stop by at noon" is no opt-out.
_POLITE = "please|pls|plz|now|thanks|thankyou"
_KEYWORDS = "stop|unsubscribe|cancel|end|quit|revoke|optout|optmeout|arret|remove"
_OBJECTS = "all|me|these|texting|texts|messaging|messages|sending|sms|consent"
STOP = re.compile(f"({_POLITE})*({_KEYWORDS})({_KEYWORDS}|{_OBJECTS}|{_POLITE})*")
START = re.compile(f"({_POLITE})*(start|unstop)({_POLITE})*")


def receive(provider: str, inbound: Inbound) -> None:
    """Each reply acts once. Its row outlives erasure, so that a replay of an old one is always known."""
    key = {"provider": provider, "provider_message_id": storable(inbound.message_id, 255)}
    if Reply.objects.filter(**key).exists():
        return
    number, now = _identify(inbound.phone), timezone.now()
    sent_at = min(inbound.sent_at or now, now)
    stops = _says(inbound, STOP, "STOP")
    if number and stops:
        # Before the row is written: if we die in between, the provider's next try must still act.
        _stop(provider, number, sent_at)
    content = {"number": number or storable(inbound.phone, 20), "text": storable(inbound.text, LONGEST_TEXT)}
    # The same reply may have come twice at once.
    with suppress(IntegrityError), transaction.atomic():
        Reply.objects.create(**key, **content)
        if number and not stops and _says(inbound, START, "START"):
            opt_outs.lift(_liftable(provider, number, sent_at), by=Event.BY_PROVIDER, note=provider)


def _identify(phone: str) -> str:
    try:
        return phones.identify(phone)
    except phones.BadNumber:
        return ""


def _says(inbound: Inbound, keyword: re.Pattern[str], provider_verdict: str) -> bool:
    letters = "".join(filter(str.isalnum, normalize("NFKD", inbound.text[:LONGEST_TEXT]).casefold()))
    return inbound.opt_out_type == provider_verdict or (not inbound.fragment and bool(keyword.fullmatch(letters)))


def _stop(provider: str, number: str, sent_at: datetime) -> None:
    """The opt-out is dated by the latest STOP, which is what a START that arrives late is compared with."""
    live = opt_outs.of_number(number).filter(sandbox=False)
    earlier = live.filter(source__in=(OptOut.Source.REPLY, OptOut.Source.PROVIDER), created_at__lt=sent_at)
    earlier.update(created_at=sent_at)
    if opt_outs.add([number], source=OptOut.Source.REPLY, by=Event.BY_PROVIDER, note=provider):
        live.update(created_at=sent_at)


def _liftable(provider: str, number: str, sent_at: datetime) -> QuerySet[OptOut]:
    own_doing = Q(source=OptOut.Source.REPLY)
    adapter = registry.get(provider)
    if isinstance(adapter, ReceivesWebhooks) and adapter.start_ends_block:
        # Its opt-out code only reported a STOP that we had not seen, and this START has just ended that block.
        own_doing |= Q(source=OptOut.Source.PROVIDER, note=provider)
    return opt_outs.of_number(number).filter(own_doing, sandbox=False, created_at__lte=sent_at)
