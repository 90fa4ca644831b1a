"""The guarded send, as REST and MCP call it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from operator import attrgetter

from django.db import transaction

from ledger.core.book import Book
from ledger.core.group_commit import commit
from ledger.core.pool import release_connection
from ledger.errors import LedgerError
from ledger.sending import calls
from ledger.sending.admit import Decision, admit
from ledger.sending.drafts import Request


def send(agent_id: int, request: Request) -> Decision:
    """Claim the request and, if it waits, make its first attempt with no transaction open."""
    decision = _raising(commit(agent_id, admit, [request])[0])
    if len(decision.calls) == 1:
        decision.message = calls.complete(decision.calls[0])
    elif decision.calls:
        # Side by side, because the calls to a user's devices all run on the same lease.
        with ThreadPoolExecutor(len(decision.calls)) as pool:
            decision.message = max(pool.map(calls.complete, decision.calls), key=attrgetter("revision"))
    return decision


def send_batch(agent_id: int, requests: list[Request]) -> Sequence[Decision | LedgerError]:
    """Admit the requests together and in order, and leave the sending to the worker."""
    return commit(agent_id, admit, [replace(request, wait=False) for request in requests])


def rehearse(agent_id: int, request: Request) -> Decision:
    """What `send` would decide now. The book is never written."""
    try:
        with transaction.atomic():
            return _raising(admit(Book(agent_id), [replace(request, wait=False)])[0])
    finally:
        release_connection()


def _raising(outcome: Decision | LedgerError) -> Decision:
    if isinstance(outcome, LedgerError):
        raise outcome
    return outcome
