"""Reads messages as lines of CSV, which the database writes several times as fast as Python would."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Case, Expression, F, Func, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Cast, Coalesce, Replace

from ledger.core.pool import release_connection
from ledger.models import Attempt, Message
from ledger.states import WENT_OUT, State

ROWS_PER_READ = 5000
HIDDEN = "(sensitive)"

# A message that 0.1.0 stored has neither time, so its attempt and its last change stand in.
_TAKEN = Q(outcome=Attempt.Outcome.ACCEPTED) | Q(verdict=Attempt.Verdict.SENT)
_FIRST_CALL = Attempt.objects.filter(_TAKEN, message=OuterRef("id")).order_by("number").values("started_at")[:1]
SENT_AT = Case(When(state__in=sorted(WENT_OUT), then=Coalesce("left_at", Subquery(_FIRST_CALL))))
DELIVERED_AT = Case(When(state=State.DELIVERED, then=Coalesce("delivered_at", "changed_at")))


class _Text(Func):
    """Text that each database makes in its own way. `template` is SQLite's."""

    output_field = TextField()
    in_postgresql: dict[str, str]

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, **self.in_postgresql, **extra)


class _Id(_Text):
    # SQLite stores a UUID without its hyphens.
    template = " || '-' || ".join(
        f"substr(%(expressions)s, {part})" for part in ("1, 8", "9, 4", "13, 4", "17, 4", "21")
    )
    in_postgresql = {"template": "%(expressions)s::text"}


class _Time(_Text):
    """RFC 3339 in UTC, to the second."""

    template = "replace(substr(%(expressions)s, 1, 19), ' ', 'T') || '+00:00'"
    in_postgresql = {"template": "replace(left((%(expressions)s AT TIME ZONE 'UTC')::text, 19), ' ', 'T') || '+00:00'"}


class _Amount(_Text):
    """Millionths as a decimal."""

    template = "(%(expressions)s / 1000000) || '.' || substr(1000000 + %(expressions)s %%%% 1000000, 2)"
    in_postgresql = {"template": "(%(expressions)s * 0.000001)::text"}


class _Line(_Text):
    template, arg_joiner = """'"' || %(expressions)s || '"'""", """ || '","' || """
    in_postgresql = {"template": """'"' || concat_ws('","', %(expressions)s) || '"'""", "arg_joiner": ", "}


def _outside(field: str) -> Expression:
    return Replace(field, Value('"'), Value('""'), output_field=TextField())


def _secret(field: str, instead: str = "") -> Expression:
    return Case(When(sensitive=True, then=Value(instead)), default=_outside(field), output_field=TextField())


def _optional(cell: Expression) -> Expression:
    return Coalesce(cell, Value(""), output_field=TextField())


COLUMNS: dict[str, Expression | F] = {
    "id": _Id("id"),
    "asked_at": _Time("created_at"),
    "agent": _outside("agent__name"),
    "sandbox": Case(When(sandbox=True, then=Value("True")), default=Value("False")),
    "run_id": _outside("run__name"),
    "step_id": _outside("step_id"),
    "purpose": _outside("purpose"),
    "channel": F("channel"),
    "to": _outside("recipient"),
    "sender": _outside("sender"),
    "title": _secret("title"),
    "text": _secret("text", HIDDEN),
    "state": F("state"),
    "code": _outside("code"),
    "detail": _outside("detail"),
    "repeats": Cast("repeats", TextField()),
    "segments": Cast("segments", TextField()),
    "provider": F("provider"),
    "message_id": _outside("provider_message_id"),
    "request_id": _outside("request_id"),
    "currency": _outside("currency"),
    "cost": _optional(_Amount("cost_micros")),
    "sent_at": _optional(_Time(SENT_AT)),
    "delivered_at": _optional(_Time(DELIVERED_AT)),
}


def read(messages: QuerySet[Message]) -> Iterator[list[str]]:
    """Yield the messages' lines a few thousand at a time, newest first. Each cell is quoted, and otherwise exact."""
    everything = messages.prefetch_related(None).order_by("-id").values_list(_Line(*COLUMNS.values()), flat=True)
    remaining = everything
    while True:
        lines = list(remaining[:ROWS_PER_READ])
        # A slow download must not keep a pooled connection from the sends.
        release_connection()
        if lines:
            yield lines
        if len(lines) < ROWS_PER_READ:
            return
        last_id = lines[-1].split('"')[1]
        remaining = everything.filter(id__lt=last_id)
