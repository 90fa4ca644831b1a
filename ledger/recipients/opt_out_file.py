"""Reads the numbers in a CSV file of opt-outs, as people and spreadsheets save it, without guessing."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import islice, takewhile
from typing import NamedTuple

import phonenumbers

from ledger.values import phones
from ledger.values.look_alike import essence

MAX_BYTES = 5 * 1024 * 1024
MAX_ROWS = 100_000

# The separator and the number's column are worked out from this many rows.
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 100_000
_WIDEST_ROW = 500
_SEPARATORS = ",;\t|"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AS = 'Save it as "CSV UTF-8" and upload that.'

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n]|$)', re.IGNORECASE)
_CONTENT = re.compile(rf"[^\s{_SEPARATORS}]")
_FORCED_TEXT = re.compile(r"""="(.*)"|['’](.*?)'?""")
_FORMATTED_INTEGER = re.compile(r"(\+?\d{7,}|\d{1,3}(?:,\d{3}){2,})(?:[.,]0+)?")
_DATE = re.compile(
    r"(?<![\d./-])(?:(?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d"
    r"|\d\d?/\d\d?/\d\d|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:[+-]\d\d:?\d\d)?)(?![\d./-])"
)
_LOST_DIGITS = re.compile(r"\d[.,]?\d*[eE]\+(?:0?[6-9]|1[0-4])")
_MANY_DIGITS = re.compile(r"(?:\d\D{0,3}){6}|\d[eE]\+\d|^\+\d.{6}")
_CALLING_CODE = re.compile(r"\+\d{1,3}")

# Headings, tried in order: a column that says "phone" wins over one that says only "number".
_NUMBER_HEADINGS = (
    re.compile(r"phone|mobil|\bcell|\btel\b|t.l.fon|msisdn|\be ?164\b|\bhandy|celular|m.vil|portable"),
    re.compile(r"\b(?:numbers?|n.m.ro|nummer|to|recipients?|destination|contact|sms)\b"),
)
_OTHER_HEADING = re.compile(r"\b(?:id|order|account|invoice|ticket|fax|from|sender|date|zip|ext|code)\b")
_COUNTRY_HEADING = re.compile(r"(?:phone )?(?:country(?: code| iso)?|(?:dial|dialling|dialing|calling) code)")
_COUNTRY_ALIASES = {"uk": "GB", "unitedkingdom": "GB", "greatbritain": "GB", "usa": "US"}


class BadFile(ValueError):
    """Nothing can be taken from the file. The message names the cause and the fix."""


class Number(NamedTuple):
    line: int
    e164: str
    typed: str


class Problem(NamedTuple):
    line: int
    value: str
    why: str


@dataclass(frozen=True, slots=True)
class Reading:
    """Both in the file's order. A number that is listed twice is here twice."""

    numbers: list[Number] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True, slots=True)
class _Layout:
    header: _Row
    number_column: int
    country_column: int | None
    # Columns whose purpose is known. A number in any other is reported, so that it is not lost.
    explained: frozenset[int]


_NO_HEADER = _Row(0, [])


def read(data: bytes, region: str | None) -> Reading:
    """`region` is the country of numbers that have none, in themselves or in a country column."""
    rows = _table(_text(data))
    layout = _layout(rows[:_SAMPLE_ROWS], region)
    body = [row for row in rows if row.line > layout.header.line and row.cells != layout.header.cells]
    if len(body) > MAX_ROWS:
        raise _too_many_rows()
    reading = Reading()
    for row in body:
        _read_row(row, layout, region, reading)
    return reading


def _text(data: bytes) -> str:
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise BadFile(f"This is a workbook (such as .xlsx) or an archive, not a CSV file. {_SAVE_AS}")
    if len(data) > MAX_BYTES:
        raise BadFile(f"The file is over {MAX_BYTES // 2**20} MB. Split it, or remove the other columns.")
    if b"\0" in data:
        raise BadFile(f"This is not a UTF-8 text file. {_SAVE_AS}")
    # Only the numbers are kept, so a name that cannot be decoded costs nothing.
    return data.decode("utf-8-sig", errors="replace")


def _table(text: str) -> list[_Row]:
    if declared := _SEPARATOR_LINE.match(text):
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    most = MAX_ROWS + _SAMPLE_ROWS  # Titles and the header are not counted against the limit.
    rows = list(islice(_rows(text, separator), most + 1))
    if len(rows) > most:
        raise _too_many_rows()
    return rows


def _too_many_rows() -> BadFile:
    return BadFile(f"The file has over {MAX_ROWS:,} rows. Split it into smaller files.")


def _fit(text: str, separator: str) -> tuple[int, int]:
    """How well a separator suits the text: the rows where it sets a number apart, then all it splits."""
    numbers = split = 0
    with suppress(BadFile):
        for row in islice(_rows(text[:_SAMPLE_CHARACTERS], separator), _SAMPLE_ROWS):
            numbers += any(_is_bare_number(cell, separator) for cell in row.cells)
            split += len(row.cells) > 1
    return numbers, split


def _is_bare_number(cell: str, separator: str) -> bool:
    value = _unwrapped(cell)
    uncut = any(other in value for other in _SEPARATORS if other != separator)
    return bool(_LOST_DIGITS.fullmatch(value)) or (not uncut and _has_many_digits(value))


def _rows(text: str, separator: str) -> Iterator[_Row]:
    """The rows that hold anything, each with the line on which it starts."""
    # Strict, because a quote left open would swallow the numbers after it without a word.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            if raw and _CONTENT.search("".join(raw)):
                cells = [cell.strip() for cell in raw]
                if any(cells[_WIDEST_ROW:]):
                    raise BadFile(f"Line {line} has over {_WIDEST_ROW} columns. Put one number on each row.")
                yield _Row(line, cells[:_WIDEST_ROW])
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadFile(f"Line {line} is not valid CSV ({error}). Check its quotation marks.") from None


def _layout(sample: list[_Row], region: str | None) -> _Layout:
    header = _header(sample, region)
    body = [row for row in sample if row.line > header.line]
    with_digits = _columns_where(body, _has_many_digits)
    with_numbers = _columns_where(body, lambda cell: _is_number(cell, region))
    column = _number_column(header, with_digits, with_numbers)
    explained = {column} | _columns_where([header], bool) | (with_digits - with_numbers)
    return _Layout(header, column, _country_column(header, body), frozenset(explained))


def _columns_where(rows: list[_Row], test: Callable[[str], bool]) -> set[int]:
    return {column for row in rows for column, cell in enumerate(row.cells) if test(cell)}


def _country_column(header: _Row, body: list[_Row]) -> int | None:
    """Without it, the British 7400123456 beside "+44" would be read as a number of the default region."""
    coded = [c for row in body for c, cell in enumerate(row.cells) if _CALLING_CODE.fullmatch(cell)]
    named = [c for c, cell in enumerate(header.cells) if _COUNTRY_HEADING.fullmatch(_words(cell))]
    return next(iter(named + [c for c in set(coded) if coded.count(c) * 2 > len(body)]), None)


def _header(sample: list[_Row], region: str | None) -> _Row:
    """The row that names the number's column, else the last of the titles."""
    leading = takewhile(lambda row: not any(_is_number(cell, region) for cell in row.cells), sample)
    naming = [row for row in leading if _named_columns(row) and not _is_data(row)]
    titles = list(takewhile(lambda row: not _is_data(row), sample))
    # A title may mention phones too, but it is a single cell above a wider table.
    wide = min(2, max((_filled(row) for row in sample if _is_data(row)), default=2))
    return max(naming + titles, key=lambda row: (_filled(row) >= wide, row in naming, row.line), default=_NO_HEADER)


def _filled(row: _Row) -> int:
    return sum(map(bool, row.cells))


def _number_column(header: _Row, with_digits: set[int], with_numbers: set[int]) -> int:
    named = _named_columns(header)
    if len(named) == 1 and (named[0] in with_digits or _filled(header) > 1):
        return named[0]
    possible = with_digits.intersection(named) or {
        column for column in with_digits if not _OTHER_HEADING.search(_words(header.cell(column)))
    }
    columns = sorted(possible & with_numbers or possible)
    if len(columns) == 1:
        return columns[0]
    if not columns:
        raise BadFile('No phone numbers were found. Put them in one column, headed "phone".')
    listed = " and ".join(str(column + 1) for column in columns[:5])
    raise BadFile(
        f"Columns {listed} could each be the phone number. "
        'Put one number on each row, and head only its column "phone".'
    )


def _named_columns(row: _Row) -> list[int]:
    headings = {c: words for c, cell in enumerate(row.cells) if not _OTHER_HEADING.search(words := _words(cell))}
    matches = ([c for c, words in headings.items() if pattern.search(words)] for pattern in _NUMBER_HEADINGS)
    return next(filter(None, matches), [])


def _words(heading: str) -> str:
    """Lower-case words, whether the heading was customerID or Customer_Id."""
    return re.sub(r"[\s_./()-]+|(?<=[a-z])(?=[A-Z])", " ", heading).casefold().strip()


def _read_row(row: _Row, layout: _Layout, region: str | None, reading: Reading) -> None:
    if typed := row.cell(layout.number_column):
        try:
            e164 = _identify(_unwrapped(typed), row.cell(layout.country_column), region)
            reading.numbers.append(Number(row.line, e164, typed))
        except phones.BadNumber as error:
            reading.problems.append(Problem(row.line, typed, str(error)))
    else:
        why = f"There is no number in column {layout.number_column + 1}."
        reading.problems.append(Problem(row.line, ", ".join(filter(None, row.cells)), why))
    unexplained = (cell for column, cell in enumerate(row.cells) if column not in layout.explained)
    if stray := next((cell for cell in unexplained if _is_number(cell, region)), None):
        why = f"Only column {layout.number_column + 1} is read. Give each number a row of its own."
        reading.problems.append(Problem(row.line, stray, why))


def _identify(value: str, country: str, region: str | None) -> str:
    if not country:
        return phones.identify(value, region)
    own_region = _regions_by_name().get(essence(_unwrapped(country)).lstrip("+0"))
    try:
        return phones.identify(value, own_region)
    except phones.BadNumber:
        if own_region or value.startswith("+"):
            raise
        raise phones.BadNumber(
            "The row's country is not recognised. Write it like GB or 44, or start the number with +."
        ) from None


@cache
def _regions_by_name() -> dict[str, str]:
    """Regions by English name, ISO code and calling code."""
    table = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text(encoding="utf-8")
    countries = [line.split("\t") for line in table.splitlines() if not line.startswith("#")]
    return {
        **{essence(name): code for code, country in countries for name in (code, country)},
        **{str(code): regions[0] for code, regions in phonenumbers.COUNTRY_CODE_TO_REGION_CODE.items()},
        **_COUNTRY_ALIASES,
    }


def _unwrapped(cell: str) -> str:
    """The cell without what a spreadsheet adds: ="…" or an apostrophe to force text, or a number format."""
    if forced := _FORCED_TEXT.fullmatch(cell):
        return forced[1] or forced[2] or ""
    if integer := _FORMATTED_INTEGER.fullmatch(cell):
        return integer[1].replace(",", "")
    return cell


def _is_data(row: _Row) -> bool:
    return any(map(_has_many_digits, row.cells))


def _has_many_digits(cell: str) -> bool:
    return bool(_MANY_DIGITS.search(cell) and _MANY_DIGITS.search(_DATE.sub("", cell)))


def _is_number(cell: str, region: str | None) -> bool:
    """Whether the cell is a phone number, or was one until a spreadsheet rounded it."""
    if not _has_many_digits(cell):
        return False
    try:
        phones.identify(_unwrapped(cell), region)
    except phones.BadNumber:
        return bool(_LOST_DIGITS.fullmatch(cell))
    return True
