"""Bounds what a send can cost where the provider has quoted no price for it."""

import math
from collections import defaultdict
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from django.conf import settings
from django.db.models import QuerySet

from ledger.models import Attempt
from ledger.values import phones

SAMPLE = 2000


class Price(NamedTuple):
    """What one send costs, in millionths. A quoted price is all three."""

    least: int
    likely: int
    most: int


class PriceGuide:
    """What a segment to each country cost in the latest of some attempts."""

    def __init__(self, attempts: QuerySet[Attempt]) -> None:
        self._priced = attempts.filter(cost_micros__gt=0, message__recipient__gt="").order_by("-started_at")

    def price(self, quoted: int | None, recipient: str, segments: int) -> Price:
        if quoted is not None:
            return Price(quoted, quoted, quoted)
        unseen = (0, int(settings.SMSGUARD_CAUTIOUS_PRICE * 1_000_000))
        commonest, dearest = self._by_region.get(recipient and phones.region_of(recipient), unseen)
        return Price(0, commonest * segments, dearest * segments)

    @cached_property
    def _by_region(self) -> dict[str, tuple[int, int]]:
        seen = defaultdict(list)
        for number, segments, cost in self._priced.values_list(
            "message__recipient", "message__segments", "cost_micros"
        )[:SAMPLE]:
            seen[phones.region_of(number)].append(math.ceil((cost or 0) / (segments or 1)))
        return {region: (mode(prices), max(prices)) for region, prices in seen.items()}
