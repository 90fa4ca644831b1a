"""Estimates what a text will cost, from the prices that the cap in money goes by."""

from django.conf import settings
from django.utils import timezone

from ledger.models import Message, Tally
from ledger.sending import limits
from ledger.states import Channel
from ledger.values import phones


class Prices:
    """What live agents have lately paid for a segment, read once for many messages."""

    def __init__(self) -> None:
        self._by_agent = dict(Tally.objects.filter(agent__sandbox=False).values_list("agent_id", "countries"))

    def estimate(self, message: Message) -> tuple[int, str] | None:
        """Return millionths and their currency, if its own country has a recent price. Another's is no guide."""
        if message.channel != Channel.SMS or message.sandbox or not message.recipient:
            return None
        region, own = phones.region_of(message.recipient), self._by_agent.get(message.agent_id, {})
        price = limits.segment_price(region, timezone.now().date(), own, self._by_agent.values)
        return (price.micros * message.segments, price.other_currency or settings.SMSGUARD_CURRENCY) if price else None
