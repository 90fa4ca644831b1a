"""Messages as a workbook of exact text cells, or as a CSV file that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import xlsxwriter
from django.db.models import QuerySet

from ledger.models import Event, Message
from ledger.reports import message_rows
from ledger.reports.message_rows import COLUMNS

# A workbook can be sent only once it is whole, and a browser or proxy would not wait for more.
MOST_IN_WORKBOOK = 100_000
_NUMBERS = {"repeats", "segments", "cost"}
_WIDTHS = {"id": 37, "text": 60, "to": 16, "run_id": 20, "asked_at": 25, "sent_at": 25, "delivered_at": 25}

# The start of a cell that a spreadsheet would run as a formula, or would read as a number and lose digits of.
# Inside a cell every quote is doubled, so this matches nowhere else.
_RISKY_CELL = re.compile(r',"(?=[^"A-Za-z])(?=\s*[=+\-@＝＋－＠]|[\t\r\n]|(?:0\d+|\d{12,}|\d+[eE]\d+)",)')
# Where the list separator is a semicolon, Excel ignores our quotes and starts a cell at each semicolon, tab or line
# break. Only what could act there is defused: a sum, a function's call, or a link to a program. A list is left alone.
_PIECE = r'(?:(?!",")[^;\t\r\n])'
_CALL = r"""\w\((?:[^();\t\r\n]*(?:""|\()|\$?[A-Za-z]+\$?\d)"""
_LINK = r"\|[^|;\t\r\n]*!['\w]"
_RISKY_PIECE = re.compile(rf'[;\t\r\n](?=[ "]*(?:=[\w(]|[-+@=]{_PIECE}*?(?:{_CALL}|{_LINK})))')


def as_csv(messages: QuerySet[Message], *, by: str, filters: Iterable[str]) -> Iterator[str]:
    """Record the export at once, and return its text in pieces as it is read, newest first."""
    _record(by, filters)
    # Without the mark, Excel reads UTF-8 as the local code page.
    header = "\ufeff" + ",".join(f'"{name}"' for name in COLUMNS) + "\r\n"
    return chain([header], (_defused("\r\n".join([*lines, ""])) for lines in message_rows.read(messages)))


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
        for number, row in enumerate(csv.reader(chain.from_iterable(message_rows.read(messages))), 1):
            for place, (name, cell) in enumerate(zip(COLUMNS, row, strict=True)):
                if cell and name in _NUMBERS:
                    sheet.write_number(number, place, float(cell))
                elif cell:
                    sheet.write_string(number, place, cell)


def _record(by: str, filters: Iterable[str]) -> None:
    Event.objects.create(kind=Event.Kind.EXPORTED, actor=by, data={"filters": sorted(filters)})


def _defused(lines: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would not keep as text."""
    return _RISKY_PIECE.sub(r"\g<0>'", _RISKY_CELL.sub(",\"'", lines))
