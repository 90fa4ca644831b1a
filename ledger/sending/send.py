"""The guarded send, as REST and MCP call it."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from django.db import OperationalError, transaction

from ledger.core.book import Transaction
from ledger.core.group_commit import commit
from ledger.core.pool import release_connection
from ledger.core.store import gave_up_on_a_lock
from ledger.errors import LedgerError, Overloaded
from ledger.sending import calls
from ledger.sending.admit import admit
from ledger.sending.decision import Decision
from ledger.sending.drafts import Request

# Seconds. A dry run holds one of the process's few connections while it waits for its agent's lock.
LONGEST_DRY_RUN_WAIT = 1


def send(agent_id: int, request: Request) -> Decision:
    """Claim the request and, if it waits, make its first attempt with no transaction open."""
    decision = _raising(commit(agent_id, admit, [request], if_late=_give_back)[0])
    if len(decision.calls) == 1:
        decision.message = calls.complete(decision.calls[0])
    elif decision.calls:
        decision.message = max(calls.complete_all(decision.calls), key=attrgetter("revision"))
    return decision


def _give_back(outcomes: Sequence[Decision | LedgerError]) -> None:
    """Leave to the worker the calls of a caller who gave up before the commit was confirmed."""
    calls.give_back(call for outcome in outcomes if isinstance(outcome, Decision) for call in outcome.calls)


def send_batch(agent_id: int, requests: list[Request]) -> Sequence[Decision | LedgerError]:
    """Admit the requests together and in order, and leave the sending to the worker."""
    return commit(agent_id, admit, [replace(request, wait=False) for request in requests]) if requests else []


def rehearse(agent_id: int, request: Request) -> Decision:
    """Return what `send` would decide now, from a transaction that is rolled back."""
    try:
        with transaction.atomic():
            books = Transaction([agent_id], wait=LONGEST_DRY_RUN_WAIT).books
            [outcome] = admit([(books[agent_id], replace(request, wait=False))])
            transaction.set_rollback(True)
        return _raising(outcome)
    except OperationalError as error:
        if gave_up_on_a_lock(error):
            raise Overloaded from None
        raise
    finally:
        release_connection()


def _raising(outcome: Decision | LedgerError) -> Decision:
    if isinstance(outcome, LedgerError):
        raise outcome
    return outcome
