"""Finds where each request belongs: its run, its dedupe key and the reply that it answers."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from ledger import ids
from ledger.core import store
from ledger.core.book import Book
from ledger.errors import Invalid, KeyRevoked, LedgerError
from ledger.models import Reply, Run
from ledger.sending import drafts
from ledger.sending.drafts import Draft, Request
from ledger.states import Channel

# How long a run lasts when smsguard had to open it, counted from its first text.
OPENED_RUN_LASTS = timedelta(minutes=30)


@dataclass(slots=True)
class Claim:
    """A request, with the key that it would claim."""

    book: Book
    request: Request
    run: Run
    key: str
    reply: Reply | None
    _draft: Draft | None = None

    def draft(self) -> Draft:
        """Build its message, once. Raises Invalid or NoProvider if the agent cannot send it."""
        if self._draft is None:
            self._draft = drafts.draft(self.book, self.request, self.run.id, self.key)
            if self.reply and self.reply.to:
                self._draft.message.sender, self._draft.message.provider = self.reply.to, self.reply.provider
        return self._draft


def find(asked: list[tuple[Book, Request]]) -> list[Claim | LedgerError]:
    """Give each request its claim, or the error that it has earned. A new run is written only if a message is."""
    run_keys = [ids.run_key(book.agent.id, r.run_id) if r.run_id is not None else None for book, r in asked]
    asked[0][0].runs([key for key in run_keys if key])
    claims: list[Claim | LedgerError] = []
    for (book, request), run_key in zip(asked, run_keys, strict=True):
        try:
            claims.append(_claim(book, request, run_key))
        except LedgerError as error:
            claims.append(error)
    return claims


def _claim(book: Book, request: Request, run_key: UUID | None) -> Claim:
    if request.key_id not in book.live_key_ids:
        raise KeyRevoked("This API key has been revoked.")
    reply = _reply(book, request, run_key) if request.in_reply_to else None
    if run_key:
        run = book.rows.in_hand(Run).get(run_key) or _new_run(book, request.run_id or "", run_key)
    elif reply and reply.message:
        run = book.run(reply.message)
    else:
        run = _opened_run(book, request.person())
    if request.in_reply_to:
        key = ids.reply_key(book.agent.id, request.in_reply_to, request.step_id)
    else:
        parts = (request.channel, run.id, request.step_id, request.purpose, request.recipient)
        key = ids.dedupe_key(book.agent.id, *parts)
    return Claim(book, request, run, key, reply)


def _reply(book: Book, request: Request, run_key: UUID | None) -> Reply:
    reply = Reply.objects.select_related("message").filter(public_id=request.in_reply_to, agent=book.agent.id).first()
    is_theirs = reply and request.channel == Channel.SMS and reply.number in ids.forms(Channel.SMS, request.recipient)
    # One that answers no text of ours belongs to no run.
    if reply and is_theirs and (reply.message is None or run_key in (None, reply.message.run_id)):
        return reply
    raise Invalid("in_reply_to", "in_reply_to must be the id of a reply that this recipient sent in this run.")


def _new_run(book: Book, name: str, key: UUID) -> Run:
    limit = book.agent.limit("run_budget")
    run = store.table(Run).new(id=key, agent_id=book.agent.id, name=name, created_at=book.now, limit=limit)
    book.rows.in_hand(Run)[key] = run
    return run


def _opened_run(book: Book, person: str) -> Run:
    opened_for = ids.run_key(book.agent.id, person)
    book.runs(list(Run.objects.filter(opened_for=opened_for, closes_at__gt=book.now).values_list("id", flat=True)))
    for run in book.rows.in_hand(Run).values():
        if run.opened_for == opened_for and run.closes_at and run.closes_at > book.now:
            return run
    name = f"opened-{ids.new_id()}"
    run = _new_run(book, name, ids.run_key(book.agent.id, name))
    run.opened_for, run.closes_at = opened_for, book.now + OPENED_RUN_LASTS
    return run
