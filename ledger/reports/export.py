"""Messages as a workbook of exact text cells, or as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import xlsxwriter
from django.db.models import Case, CharField, F, Func, QuerySet, TextField, Value, When

from ledger.core.pool import release_connection
from ledger.models import Agent, Event, Message
from ledger.values.money import as_decimal

ROWS_PER_READ = 2000
# A workbook can only be sent once it is whole, and a browser or proxy would not wait for more.
MOST_IN_WORKBOOK = 100_000
HIDDEN = "(sensitive)"
_WIDTHS = {"id": 37, "text": 60, "to": 16, "run_id": 20, "asked_at": 25, "sent_at": 25, "delivered_at": 25}
# What a spreadsheet would run as a formula, or would read as a number and lose digits of. NUL parts the cells.
_NOT_KEPT_AS_TEXT = re.compile(r"\0(?=\s*[=+\-@＝＋－＠]|[\t\r\n]|(?:0\d+|\d{12,}|\d+[eE]\d+)\0)")
# Where the list separator is a semicolon, Excel ignores our quotes and starts a cell at each of these. Only what
# could do something there is defused: a sum, a call of a function, or a link to a program. A list's dash is left alone.
_REST = r"[^;\r\n\0]*"
_CALL = r"""\w\((?:[^);\r\n\0]*["(]|\$?[A-Za-z]+\$?\d)"""
_BEFORE_FORMULA = re.compile(rf"""[;\t\r\n](?=[ "]*(?:=[\w(]|[-+@=]{_REST}?(?:{_CALL}|\|{_REST}!['\w])))""")


class _IsoTime(Func):
    """A time as RFC 3339 text in UTC. The database writes that several times as fast as Python reads and writes it."""

    output_field = CharField()
    template = "strftime('%%%%Y-%%%%m-%%%%dT%%%%H:%%%%M:%%%%S+00:00', substr(%(expressions)s, 1, 19))"

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = """to_char(%(expressions)s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"+00:00"')"""
        return self.as_sql(compiler, connection, template=template, **extra)


def _unless_sensitive(field: str, instead: str) -> Case:
    return Case(When(sensitive=True, then=Value(instead)), default=F(field), output_field=TextField())


COLUMNS = {
    "id": F("id"),
    "asked_at": _IsoTime("created_at"),
    "agent": F("agent_id"),
    "sandbox": F("sandbox"),
    "run_id": F("run__name"),
    "step_id": F("step_id"),
    "purpose": F("purpose"),
    "channel": F("channel"),
    "to": F("recipient"),
    "sender": F("sender"),
    "title": _unless_sensitive("title", ""),
    "text": _unless_sensitive("text", HIDDEN),
    "state": F("state"),
    "code": F("code"),
    "detail": _unless_sensitive("detail", ""),
    "repeats": F("repeats"),
    "segments": F("segments"),
    "provider": F("provider"),
    "message_id": F("provider_message_id"),
    "request_id": F("request_id"),
    "currency": F("currency"),
    "cost": F("cost_micros"),
    "sent_at": _IsoTime("left_at"),
    "delivered_at": _IsoTime("delivered_at"),
}
_NUMBERS = {"repeats", "segments", "cost"}
# The columns that smsguard alone writes, which therefore hold no formula.
_OURS = {"id", "asked_at", "sandbox", "channel", "state", "provider", "sent_at", "delivered_at", *_NUMBERS}
Columns = dict[str, Sequence[str]]


def as_csv(messages: QuerySet[Message], *, by: str, filters: Iterable[str]) -> Iterator[str]:
    """Record the export at once, and return its lines as they are read, newest first."""
    _record(by, filters)
    return _csv_lines(messages)


def write_workbook(file: IO[bytes], messages: QuerySet[Message], *, by: str, filters: Iterable[str]) -> None:
    """Record the export, and write it to a file as an Excel workbook, newest first."""
    _record(by, filters)
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Messages")
        as_text = workbook.add_format({"num_format": "@"})
        for place, name in enumerate(COLUMNS):
            sheet.set_column(place, place, _WIDTHS.get(name, 14), None if name in _NUMBERS else as_text)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, COLUMNS, workbook.add_format({"bold": True}))
        rows = (row for columns in _read(messages) for row in zip(*columns.values(), strict=True))
        for number, row in enumerate(rows, 1):
            for place, (name, cell) in enumerate(zip(COLUMNS, row, strict=True)):
                if cell and name in _NUMBERS:
                    sheet.write_number(number, place, float(cell))
                elif cell:
                    sheet.write_string(number, place, cell)


def _record(by: str, filters: Iterable[str]) -> None:
    Event.objects.create(kind=Event.Kind.EXPORTED, actor=by, data={"filters": sorted(filters)})


def _read(messages: QuerySet[Message]) -> Iterator[Columns]:
    """Read the messages a few thousand at a time, as columns of text."""
    rows = messages.prefetch_related(None).order_by("-id").values_list(*COLUMNS.values())
    remaining = rows
    while True:
        found = list(remaining[:ROWS_PER_READ])
        agents = dict(Agent.objects.values_list("id", "name"))
        # A slow download must not keep a pooled connection from the sends.
        release_connection()
        if found:
            yield _as_text(dict(zip(COLUMNS, zip(*found, strict=True), strict=True)), agents)
        if len(found) < ROWS_PER_READ:
            return
        remaining = rows.filter(id__lt=found[-1][0])


def _as_text(columns: dict[str, Any], agents: dict[int, str]) -> Columns:
    for name in ("id", "sandbox", "repeats", "segments"):
        columns[name] = list(map(str, columns[name]))
    for name in ("sent_at", "delivered_at"):
        columns[name] = [time or "" for time in columns[name]]
    costs = {micros: "" if micros is None else as_decimal(micros) for micros in set(columns["cost"])}
    columns["cost"] = list(map(costs.get, columns["cost"]))
    columns["agent"] = list(map(agents.get, columns["agent"]))
    return columns


def _csv_lines(messages: QuerySet[Message]) -> Iterator[str]:
    # Without the mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + _lines([list(COLUMNS)])
    for columns in _read(messages):
        safe = [cells if name in _OURS else _defused(cells) for name, cells in columns.items()]
        yield _lines(zip(*safe, strict=True))


def _defused(cells: Sequence[str]) -> list[str]:
    """Put an apostrophe before whatever a spreadsheet would not keep as text. One pass serves a whole column."""
    column = _NOT_KEPT_AS_TEXT.sub("\0'", "\0".join(["", *cells, ""]))
    return _BEFORE_FORMULA.sub(r"\g<0>'", column).split("\0")[1:-1]


def _lines(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
