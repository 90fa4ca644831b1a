"""The worker's claim on a lane's oldest due messages, which records their attempts and yields their calls."""

import time
from collections import Counter
from dataclasses import dataclass, field
from uuid import UUID

from ledger.core.book import Book
from ledger.sending import history, lanes
from ledger.sending.dispatch import Call, dispatch
from ledger.sending.drain.places import Demand, Places
from ledger.sending.facts import Facts


@dataclass(eq=False)
class Claim:
    demand: Demand
    places: Places
    # The most messages that it may take.
    limit: int
    # The places that it holds, by provider.
    held: Counter[str] = field(default_factory=Counter)
    # Set to claim this message, whichever are oldest.
    only: UUID | None = None
    made_at: float = field(default_factory=time.monotonic)
    # The messages that it found due.
    found: list[UUID] = field(default_factory=list)
    _used: Counter[str] = field(default_factory=Counter)

    def look(self, book: Book) -> None:
        """Start afresh, since the committer may run a claim again."""
        self._used.clear()
        self.found = [self.only] if self.only else lanes.due(self.demand.lane, book.now, self.limit)

    def use_place(self, provider: str) -> bool:
        """Use a place at this provider, and say whether there was one. A failover or a push may need one more."""
        if self._used[provider] == self.held[provider]:
            if not self.places.take(self.demand, provider):
                return False
            self.held[provider] += 1
        self._used[provider] += 1
        return True

    def give_up_places(self, *, but_for: list[Call]) -> None:
        self.held.subtract(call.provider.name for call in but_for)
        self.places.leave(self.demand.lane, self.held.elements())


def carry_out(claims: list[tuple[Book, Claim]]) -> list[list[Call]]:
    """Return each claim's calls. This verb reads for all at once, so that many agents cost little more than one."""
    transaction = claims[0][0].transaction
    for book, claim in claims:
        claim.look(book)
    facts = Facts(transaction, transaction.messages([key for _, claim in claims for key in claim.found]))
    calls = []
    for book, claim in claims:
        messages = sorted(book.messages(claim.found), key=history.place_in_line)
        with book.breakers.limited_by(claim.use_place):
            calls.append([call for message in messages for call in dispatch(book, message, facts)])
    return calls
