"""Reads the numbers in a CSV file of opt-outs, from the columns and rows that have been chosen."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import NamedTuple

from ledger.values import countries, phones

MAX_BYTES = 5 * 1024 * 1024
MAX_ROWS = 100_000
MAX_COLUMNS = 200
# As a value to choose rows by, this stands for every date.
ANY_DATE = "(a date)"
PHONE_HEADING = re.compile(
    r"^(?!no ).*(?:phone|mobil|\bcell|\btel\b|t.l.fo|msisdn|\be.?164\b|handy|celular|m.vil|portable|whatsapp|rufnummer)"
)
_MOST_TITLE_ROWS = 30
_SAVE_AS = 'Save it as "CSV UTF-8" and try again.'
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Excel's way of naming the separator, on the first line.
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n]|$)', re.IGNORECASE)
_DATE = re.compile(
    r"(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d?/\d\d?/\d\d)(?![\d./-])"
)
# With the month's name, or as a spreadsheet's count of days.
_OTHER_DATE = re.compile(r"(?=.*[^\W\d])[\w ,./-]{5,25}\b20\d\d(?:[ ,]+\d\d?:.{2,15})?|4\d{4}(?:[.,]\d+)?")
_MANY_DIGITS = re.compile(r"(?:\d\W{0,3}){7}|\d[eE]\+\d|^\+\d.{6}")
# What a spreadsheet adds: ="…" to force text, or a number format.
_SPREADSHEET_FORM = re.compile(r'="(.*)"|(\+?\d{7,}|\d{1,3}(?:,\d{3}){2,})(?:[.,]0+)?')
_BETWEEN_NUMBERS = re.compile(r":::|[;,|/&\r\n]| or | and |(?<=\d) +(?=\+)")


class BadFile(ValueError):
    """Nothing can be taken from the file. The message names the cause and the fix."""


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Table(NamedTuple):
    # One for each column, and empty where the file gives none.
    headings: list[str]
    rows: list[Row]
    # The rows above the header.
    titles: list[Row]

    def name(self, column: int) -> str:
        return self.headings[column] or f"Column {column + 1}"

    def values(self, column: int) -> Counter[str]:
        """Count the column's values, in the form by which rows are chosen."""
        counted: Counter[str] = Counter()
        for cell, count in Counter(row.cell(column) for row in self.rows).items():
            counted[_as_value(cell)] += count
        return counted


class Choices(NamedTuple):
    """How to read a table. `region` is the country of numbers that have none, in themselves or in their row."""

    region: str | None
    number_columns: list[int]
    country_column: int | None = None
    # Pairs of a column and a value. A row counts if it has one of the values given for each of these columns.
    only: list[tuple[int, str]] = []


class Number(NamedTuple):
    line: int
    e164: str
    typed: str


class Problem(NamedTuple):
    line: int
    value: str
    why: str


@dataclass
class Reading:
    """Numbers and problems are in the file's order. A number that is listed twice is here twice."""

    numbers: list[Number] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    rows_left_out: int = 0

    def distinct(self) -> list[str]:
        return list({phones.canonical(number.e164): number.e164 for number in self.numbers}.values())


def decode(data: bytes) -> str:
    import charset_normalizer  # Only an import needs it, and every web process loads this module.

    if data.startswith(_WORKBOOK_SIGNATURES):
        raise BadFile(f"This is a workbook (such as .xlsx) or an archive, not a CSV file. {_SAVE_AS}")
    if len(data) > MAX_BYTES:
        raise BadFile(f"The file is over {MAX_BYTES // 2**20} MB. Split it, or remove the other columns.")
    text = str(
        charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"], threshold=10).best()
        or ""
    )
    if not text.strip():
        raise BadFile("The file is empty.")
    if "\0" in text:
        raise BadFile(f"The file holds NUL bytes, so it is not text. {_SAVE_AS}")
    return text


def parse(text: str) -> Table:
    import clevercsv  # As in `decode`.

    if declared := _SEPARATOR_LINE.match(text):
        text, separator = text[declared.end() :], declared[1]
    else:
        dialect = clevercsv.Detector().detect("\n".join(text[:20_000].splitlines()[:100]), delimiters=list(",;\t|"))
        separator = (dialect and dialect.delimiter) or ","
    rows = list(islice(_rows(text, separator), MAX_ROWS + _MOST_TITLE_ROWS + 1))
    header = _header(rows[:_MOST_TITLE_ROWS])
    body = [row for row in rows if row.line > header.line and row.cells != header.cells]
    if len(body) > MAX_ROWS or len(rows) > MAX_ROWS + _MOST_TITLE_ROWS:
        raise BadFile(f"The file has over {MAX_ROWS:,} rows. Split it into smaller files.")
    titles = [row for row in rows[:_MOST_TITLE_ROWS] if row.line < header.line]
    width = max((len(row.cells) for row in rows), default=0)
    return Table([header.cell(column) for column in range(width)], body, titles)


def read(table: Table, choices: Choices) -> Reading:
    reading = Reading()
    for row in table.titles:
        above = [column for column in choices.number_columns if is_readable(row, column, choices)]
        reading.problems += [Problem(row.line, row.cell(column), "It is above the header.") for column in above]
    for row in table.rows:
        if choices.only and not _is_chosen(row, choices.only):
            reading.rows_left_out += 1
            continue
        typed_numbers = [typed for column in choices.number_columns for typed in _numbers_in(row.cell(column))]
        if not typed_numbers:
            reading.problems.append(Problem(row.line, ", ".join(filter(None, row.cells)), "The row has no number."))
        for typed in typed_numbers:
            try:
                reading.numbers.append(Number(row.line, _identify(typed, row, choices), typed))
            except phones.BadNumber as error:
                reading.problems.append(Problem(row.line, typed, str(error)))
    return reading


def _is_chosen(row: Row, only: list[tuple[int, str]]) -> bool:
    return all((column, _as_value(row.cell(column))) in only for column, _ in only)


def has_number(cell: str) -> bool:
    """Say whether the cell has enough digits to be a phone number, or to have been one."""
    return bool(_MANY_DIGITS.search(_DATE.split(cell, maxsplit=1)[0]))


def _numbers_in(cell: str) -> list[str]:
    if wrapped := _SPREADSHEET_FORM.fullmatch(cell):
        cell = (wrapped[1] or wrapped[2] or "").replace(",", "")
    pieces = [piece.strip() for piece in _BETWEEN_NUMBERS.split(cell) if piece.strip()]
    return pieces if all(map(has_number, pieces)) else [cell]


def is_readable(row: Row, column: int, choices: Choices) -> bool:
    try:
        return has_number(row.cell(column)) and all(
            _identify(one, row, choices) for one in _numbers_in(row.cell(column))
        )
    except phones.BadNumber:
        return False


def _identify(typed: str, row: Row, choices: Choices) -> str:
    country = row.cell(choices.country_column)
    if not country:
        return phones.identify(typed, choices.region)
    region = countries.region_named(country)
    try:
        return phones.identify(typed, region, region_is_certain=True)
    except phones.BadNumber:
        if region or typed.startswith("+"):
            raise
        raise phones.BadNumber(
            "The row's country is not recognised. Write it like GB, or start the number with +."
        ) from None


def _as_value(cell: str) -> str:
    return ANY_DATE if _DATE.match(cell) or _OTHER_DATE.fullmatch(cell) else cell.casefold()


def _header(top: list[Row]) -> Row:
    """Find the header. A title may mention phones too, but it is a single cell above a wider table."""
    wordy = [row for row in top if not any(map(has_number, row.cells))]
    leading = list(takewhile(wordy.__contains__, top))
    naming = [row for row in wordy if any(PHONE_HEADING.search(cell.casefold()) for cell in row.cells)]
    wide = min(2, max((row.filled for row in top if row not in wordy), default=2))
    return max(leading + naming[:1], key=lambda row: (row.filled >= wide, row in naming, row.line), default=Row(0, []))


def _rows(text: str, separator: str) -> Iterator[Row]:
    """Yield the rows that hold anything, each with the line on which it starts."""
    # Strict, because a quote left open would swallow the numbers after it without a word.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cells[MAX_COLUMNS:]):
                raise BadFile(f"Line {line} has over {MAX_COLUMNS} columns. Put one person on each row.")
            if "".join(cells).strip():
                yield Row(line, [cell.strip() for cell in cells[:MAX_COLUMNS]])
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadFile(f"Line {line} is not valid CSV ({error}). Check its quotation marks.") from None
