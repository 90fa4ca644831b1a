"""Says which columns of an opt-out file hold numbers and countries, and asks wherever that would be a guess."""

import re
import unicodedata
from functools import cache
from itertools import islice

from ledger.recipients.opt_out_file import PHONE_HEADING, Choices, Row, Table, has_number, is_readable
from ledger.values import countries

# A column is judged by its first cells that hold anything.
_SAMPLE = 200

_NEVER_A_PHONE = re.compile(r"\b(?:id|sid|date|time|timestamp|created|updated|ext|imei)\b")
# Unless the heading also says phone, as in "Account phone".
_OTHER_FIGURES = re.compile(
    r"\b(?:order|account|invoice|ticket|zip|postal|postcode|code|amount|price|total|ref|reference|ssn|iban"
    r"|customer (?:no|number))\b|kundenn|bestell|rechnung"
)
_ONE_SIDE = re.compile(
    r"^(?:from|to|von|an|de|a|para)(?: (?:phone|number|address|msisdn))*$|sender|\bour\b|origin|source|destination"
    r"|twilio"
    r"|\b(?:agent|owner|company|store)\b|empfanger|expediteur|destinata|remitente|remetente"
)
_COUNTRY = re.compile(
    r"country|\bland\b|landes|lander|\bpays\b|\bpais\b|paese|nazione|\biso\b|(?:dial\w*|calling) code|indicatif"
)
_NO_COUNTRY = re.compile(r"state|province|estado|bundesland|name|city|lang|locale|currency|nationality|birth|citizen")
_FLAG = re.compile(
    r"opt\w* ?(?:out|in)|subscri|consent|\bdn[cd]\b|do not|suppress|blocked|\bstop|status|direction|marketing|allow"
    r"|^(?:body|text|message)$|abgemeldet|abmeld|einwillig|\bbaja\b|desabonn|desinscri|descadastr"
)
_NO_FLAG = re.compile(r"reason|source|method|keyword|\bby\b")
_NO = {"0", "false", "no", "n", "nein", "non", "não", "falsch", "faux", "falso"}
_YES = {"true", "yes", "y", "ja", "oui", "sí", "si", "sim", "wahr", "vrai", "verdadero", "verdadeiro"}
_ANSWERS = _NO | _YES | {""}


def country_column(table: Table) -> tuple[int | None, str]:
    """Return the column of countries, and a question if that needs a person."""
    named, coded = [], []
    for column, heading in enumerate(map(_words, table.headings)):
        cells = [row.cell(column) for row in _sample(table, column)]
        if cells and _COUNTRY.search(heading) and not any(map(has_number, cells)):
            named.append(column)
        elif cells and not _NO_COUNTRY.search(heading):
            found = [
                cell for cell in cells if not cell.isdecimal() and not has_number(cell) and countries.region_named(cell)
            ]
            if sum(len(cell) > 3 or cell[0] == "+" for cell in found) * 2 > len(cells):
                named.append(column)
            elif len(found) == len(cells) and all(map(str.isupper, found)) and set(found) != {"NO"}:
                coded.append(column)
    if not named and coded:
        return None, f"Does {_listed(table, coded[:1])} hold each number's country?"
    if any(len({_calling_code(row.cell(column)) for column in named} - {None}) > 1 for row in table.rows if named[1:]):
        return None, f"Which of {_listed(table, named)} holds each number's country?"
    return max(named, key=lambda column: sum(bool(row.cell(column)) for row in table.rows), default=None), ""


def number_columns(table: Table, choices: Choices) -> tuple[list[int], str]:
    """Return every column of phone numbers, and a question if some of them may not be the people's own."""
    with_digits, named, readable = [], [], []
    for column, heading in enumerate(map(_words, table.headings)):
        rows = _sample(table, column, with_number=True)
        if not rows or _NEVER_A_PHONE.search(heading):
            continue
        if PHONE_HEADING.search(heading):
            named.append(column)
        elif not _OTHER_FIGURES.search(heading):
            with_digits.append(column)
            if _mostly_reads(rows, column, choices):
                readable.append(column)
    columns = sorted(named + readable) or with_digits
    if not columns:
        return [], "No column of phone numbers was found. Which one holds them?"
    if len(columns) > 1 and any(_is_doubtful(table, column, column in named) for column in columns):
        return [], f"Which of {_listed(table, columns)} holds the numbers of the people who opted out?"
    return columns, ""


def row_question(table: Table) -> str:
    """Return a question if some column seems to say who has opted out and who has not."""
    people = [row for row in table.rows if any(map(has_number, row.cells))]
    for column, heading in enumerate(map(_words, table.headings)):
        is_named = _FLAG.search(heading) and not _NO_FLAG.search(heading)
        if not is_named and not all(row.cell(column).casefold() in _ANSWERS for row in people):
            continue
        found = list(table._replace(rows=people).values(column))
        is_flag = is_named and not any(map(has_number, found))
        if (is_flag and (len(found) > 1 or set(found) & _NO)) or _is_yes_or_no(set(found)):
            shown = ", ".join(f'"{value[:40]}"' for value in found[:5])
            return f"{_listed(table, [column])} has the values {shown}. Which rows count as opt-outs?"
    return ""


def describe(table: Table, choices: Choices) -> str:
    """Say what is read, and name any other column that holds numbers."""
    said = f"Numbers are read from {_listed(table, choices.number_columns)}"
    if choices.country_column is not None:
        said += f", and their countries from {_listed(table, [choices.country_column])}"
    others = [column for column in range(len(table.headings)) if column not in choices.number_columns]
    unread = [
        column
        for column in others
        if any(is_readable(row, column, choices) for row in _sample(table, column, with_number=True))
    ]
    return f"{said}. The numbers in {_listed(table, unread)} are not read." if unread else f"{said}."


def _sample(table: Table, column: int, *, with_number: bool = False) -> list[Row]:
    # A column with no numbers is read to its end, and its cells often repeat.
    wanted = cache(has_number) if with_number else bool
    return list(islice((row for row in table.rows if wanted(row.cell(column))), _SAMPLE))


def _mostly_reads(rows: list[Row], column: int, choices: Choices) -> bool:
    return sum(is_readable(row, column, choices) for row in rows) * 2 >= len(rows)


def _is_doubtful(table: Table, column: int, is_named: bool) -> bool:
    """Say whether a column could be our own numbers, as in a message log, or ids that happen to read as numbers."""
    cells = [row.cell(column) for row in _sample(table, column)]
    is_one_number = len(set(cells)) == 1 < len(cells) == len(table.rows[:_SAMPLE])
    could_be_ids = not is_named and all(map(str.isdecimal, cells)) and "sms" not in _words(table.headings[column])
    return is_one_number or could_be_ids or bool(_ONE_SIDE.search(_words(table.headings[column])))


def _is_yes_or_no(found: set[str]) -> bool:
    return bool(found & _NO and found & _YES) and found <= _ANSWERS


def _calling_code(country: str) -> int | None:
    region = countries.region_named(country)
    return countries.calling_code(region) if region else None


def _listed(table: Table, columns: list[int]) -> str:
    return " and ".join(f'"{table.name(column)[:60]}"' for column in columns[:6])


def _words(heading: str) -> str:
    """Return lower-case words without accents, whether the heading was customerID or Customer_Id."""
    spaced = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", heading[:100])
    return "".join(c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c)).casefold().strip()
