"""Estimates what a text will cost."""

from datetime import timedelta

from django.utils import timezone

from ledger.models import Attempt, Message
from ledger.providers import registry
from ledger.states import Channel
from ledger.values import phones

PRICE_SAMPLE = 50
PRICES_LAST = timedelta(days=30)


class Prices:
    """What the first provider has lately charged for a segment."""

    def __init__(self) -> None:
        priced = Attempt.objects.filter(
            provider__in=[provider.name for provider in registry.for_sms()[:1]],
            started_at__gt=timezone.now() - PRICES_LAST,
            cost_micros__gt=0,
        ).order_by("-started_at")
        recent = priced.values_list("message__recipient", "message__segments", "cost_micros", "currency")
        self._by_region: dict[str, tuple[int, str]] = {}
        for number, segments, cost, currency in recent[:PRICE_SAMPLE]:
            if number and segments and cost:
                self._by_region.setdefault(phones.region_of(number), (cost // segments, currency))

    def estimate(self, message: Message) -> tuple[int, str] | None:
        """Return millionths and their currency, if its own country has a recent price. Another's is no guide."""
        if message.channel != Channel.SMS or message.sandbox or not message.recipient:
            return None
        price = self._by_region.get(phones.region_of(message.recipient))
        return (price[0] * message.segments, price[1]) if price else None
