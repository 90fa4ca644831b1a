"""Admission: decides whether each request is a repeat, a new message, or a message in place of another."""

from contextlib import suppress

from ledger.core.book import Book
from ledger.errors import LedgerError
from ledger.models import Message
from ledger.sending import claims, new_messages, repeats, replacements
from ledger.sending.claims import Claim
from ledger.sending.decision import Decision
from ledger.sending.dispatch import dispatch
from ledger.sending.drafts import Request
from ledger.sending.facts import Facts


def admit(asked: list[tuple[Book, Request]]) -> list[Decision | LedgerError]:
    """Decide each request, in order."""
    transaction, found = asked[0][0].transaction, claims.find(asked)
    sound = [claim for claim in found if isinstance(claim, Claim)]
    claimed = {m.dedupe_key: m for m in transaction.rows.select(Message, "dedupe_key", {c.key for c in sound})}
    expected = []
    for claim in sound:
        # Its error comes up again below, unless an earlier request has made it a repeat by then.
        with suppress(LedgerError):
            expected += [] if claim.key in claimed else [claim.draft().message]
    facts = Facts(transaction, expected)
    return [_decide(claim, claimed, facts) if isinstance(claim, Claim) else claim for claim in found]


def _decide(claim: Claim, claimed: dict[str, Message], facts: Facts) -> Decision | LedgerError:
    try:
        if claim.request.replaces:
            decision = replacements.replace(claim, claimed.get(claim.key), facts)
        elif claim.key in claimed:
            # Before any limit, so that a repeat always hears what really became of its text.
            decision = repeats.answer_or_reword(claim, claimed[claim.key], facts)
        else:
            decision = new_messages.admit(claim, facts)
    except LedgerError as error:
        return error
    if decision.stored and not decision.repeat:
        claimed[decision.message.dedupe_key] = decision.message
        if claim.request.wait:
            decision.calls = dispatch(claim.book, decision.message, facts)
    return decision
