"""Messages as a CSV file that a spreadsheet shows as it is."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from django.db.models import QuerySet

from ledger.core.pool import release_connection
from ledger.models import Event, Message
from ledger.values.money import as_decimal

LOT = 2000
COLUMNS = {
    "id": "id",
    "asked_at": "created_at",
    "agent": "agent__name",
    "sandbox": "sandbox",
    "run_id": "run__name",
    "step_id": "step_id",
    "purpose": "purpose",
    "channel": "channel",
    "to": "recipient",
    "sender": "sender",
    "title": "title",
    "text": "text",
    "state": "state",
    "code": "code",
    "detail": "detail",
    "repeats": "repeats",
    "segments": "segments",
    "provider": "provider",
    "message_id": "provider_message_id",
    "request_id": "request_id",
    "currency": "currency",
    "cost": "cost_micros",
}
# What a spreadsheet would run as a formula, or would read as a number and lose digits of.
_NOT_KEPT_AS_TEXT = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]|(?:0\d+|\d{12,}|\d+[eE]\d+)$")
# Where the list separator is a semicolon, Excel ignores our quotes and starts a cell at each of these.
_BEFORE_FORMULA = re.compile(r'[;\t\r\n](?=[ "]*(?:=|[-+@][^;\r\n]*[(|!]))')


def as_csv(messages: QuerySet[Message], *, by: str, filters: Iterable[str]) -> Iterator[str]:
    """Records the export at once, then reads the rows a lot at a time, newest first."""
    Event.objects.create(kind=Event.Kind.EXPORTED, actor=by, data={"filters": sorted(filters)})
    return _lots(messages.order_by("-id").values_list(*COLUMNS.values()))


def _lots(rows: QuerySet[Message, Any]) -> Iterator[str]:
    # Without the mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + _lines([list(COLUMNS)])
    lot = _first_lot(rows)
    while lot:
        yield _lines(_cells(lot))
        lot = _first_lot(rows.filter(id__lt=lot[-1][0])) if len(lot) == LOT else []


def _first_lot(rows: QuerySet[Message, Any]) -> list[Any]:
    lot = list(rows[:LOT])
    # A slow download must not keep a pooled connection from the sends.
    release_connection()
    return lot


def _cells(lot: list[Any]) -> Iterator[Sequence[Any]]:
    keys, times, *middle, costs = zip(*lot, strict=True)
    asked_at = [time.isoformat(timespec="seconds") for time in times]
    kept = [_converted(column, _as_text) if isinstance(column[0], str) else column for column in middle]
    return zip(keys, asked_at, *kept, _converted(costs, as_decimal), strict=True)


def _converted(column: Sequence[Any], convert: Callable[[Any], str]) -> Iterator[str | None]:
    """Most columns repeat a few values, so each is converted once."""
    return map({cell: convert(cell) for cell in set(column) if cell is not None}.get, column)


def _as_text(cell: str) -> str:
    return ("'" if _NOT_KEPT_AS_TEXT.match(cell) else "") + _BEFORE_FORMULA.sub(lambda found: f"{found[0]}'", cell)


def _lines(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
