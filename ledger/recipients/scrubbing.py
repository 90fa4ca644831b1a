"""Takes a person's number or user id out of every row that only mentions it."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from axes.models import AccessAttempt
from django.db.models import Model, QuerySet

from ledger.core import progress
from ledger.core.book import Book, for_each, open_book
from ledger.models import Agent, Alert, Attempt, ConsentRecord, Event, Message, OptOut, Reply, Run, Template
from ledger.recipients.mentions import Mentions

_LABELS = ["step_id", "purpose", "code", "detail", "metadata", "why_again"]
_SENT_AS_IS = ["title", "text", "variables", "sender", "device_id"]
_ATTEMPT_FIELDS = ["error_detail", "error_code", "provider_state", "sender"]
# An entry in one of an agent's lists is replaced and not removed, since an empty list allows everything.
_AGENT_FIELDS = ["allowed_recipients", "allowed_senders", "default_sender"]
_OTHER_TABLES: dict[type[Model], list[str]] = {
    OptOut: ["note"],
    ConsentRecord: ["note"],
    Reply: ["text", "to"],
    Template: ["title", "text"],
    Alert: ["title", "detail"],
    AccessAttempt: ["get_data", "post_data", "path_info"],
}


class Scrubbed(NamedTuple):
    rows: int
    # Other people's unfinished messages with a mention. What was approved is what is sent, so they are left.
    left: int


def scrub_everywhere(mentions: Mentions, agent_ids: Collection[int] | None = None) -> Scrubbed:
    """Scrub every table, or only these agents' rows. This reads whole tables, so it searches outside the books."""

    def own(model: type[Model], agent: str = "agent_id") -> QuerySet[Any]:
        rows = model._default_manager.all()
        return rows if agent_ids is None else rows.filter(**{f"{agent}__in": agent_ids})

    messages = mentions.candidates(own(Message), _LABELS + _SENT_AS_IS).values_list("id", flat=True)
    attempts = mentions.candidates(own(Attempt, "message__agent_id"), _ATTEMPT_FIELDS).values_list(
        "message_id", flat=True
    )
    results = for_each({*messages, *attempts}, partial(scrub_message, mentions))
    changed = sum(was_changed for was_changed, _ in results)
    for run in mentions.candidates(own(Run), ["name"]):
        if mentions.changes(run, ["name"]):
            with open_book(run.agent_id) as book:
                changed += scrub_run(mentions, book, book.runs([run.id])[run.id])
    changed += _scrub_rows(mentions, own(Agent, "id"), _AGENT_FIELDS)
    changed += _scrub_table(mentions, own(Event), ["note"])
    # Only a change of settings, or the like, has data that people typed. A message's events have codes and counts.
    changed += _scrub_table(mentions, own(Event).filter(message=None), ["data"])
    if agent_ids is None:
        changed += sum(_scrub_table(mentions, own(model), fields) for model, fields in _OTHER_TABLES.items())
    return Scrubbed(changed, sum(was_left for _, was_left in results))


def scrub_message(mentions: Mentions, book: Book, message: Message) -> tuple[bool, bool]:
    """Return whether anything changed, and whether anything had to be left."""
    frozen = progress.is_unfinished(book, message) and not message.redacted_at
    changed = _apply(book, message, mentions.changes(message, _LABELS if frozen else _LABELS + _SENT_AS_IS))
    for attempt in book.attempts(message):
        changed |= _apply(book, attempt, mentions.changes(attempt, ["error_detail"] if frozen else _ATTEMPT_FIELDS))
    return changed, frozen and bool(mentions.changes(message, _SENT_AS_IS))


def scrub_run(mentions: Mentions, book: Book, run: Run) -> bool:
    # An agent finds a run by its id, a digest of the name that it gave. Names need only stay unique.
    changes: dict[str, Any] = {"name": f"erased-{run.id.hex}"} if mentions.changes(run, ["name"]) else {}
    if run.opened_for and run.closes_at and run.closes_at <= book.now:
        changes["opened_for"] = None
    return _apply(book, run, changes)


def _apply(book: Book, row: Message | Attempt | Run, changes: dict[str, Any]) -> bool:
    for field, value in changes.items():
        setattr(row, field, value)
        book.save(row)
    return bool(changes)


def _scrub_table(mentions: Mentions, rows: QuerySet[Any], fields: list[str]) -> int:
    return _scrub_rows(mentions, mentions.candidates(rows, fields), fields)


def _scrub_rows(mentions: Mentions, rows: QuerySet[Any], fields: list[str]) -> int:
    changed = 0
    for row in rows:
        changes = mentions.changes(row, fields)
        if changes:
            changed += rows.model._default_manager.filter(pk=row.pk).update(**changes)
    return changed
