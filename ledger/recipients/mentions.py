"""Finds a person's number or user id inside other text, and takes it out."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any

import regex
from django.db.models import BooleanField, Func, JSONField, Model, Q, QuerySet, TextField
from django.db.models.functions import Cast

from ledger.values import phone_plans, phones
from ledger.values.phone_spelling import SEPARATORS

ERASED = "[erased]"
# Anything shorter is too likely to be a ticket's number or an ordinary word.
FEWEST_DIGITS = 7
SHORTEST_DISTINCT_ID = 8
# The zeros of the other digits that phone keyboards type: full-width, Arabic and Persian.
_OTHER_ZEROS = "０٠۰"
_ESCAPES = {"%2B": "+", "%2b": "+", "%20": " ", "%28": "(", "%29": ")", "_": " "}
_GAP = rf"(?:[{SEPARATORS}\p{{Cf}}+_]|%2[089]){{0,5}}"
_OPENING = r"(?:[(（\[]?(?:[+＋]|%2[Bb0])|[(（\[]|%28)"
# Where a number can begin: at a plus or a bracket, or with the first digit of a group.
_BEGINNING = regex.compile(rf"{_OPENING}\d|(?<![\d%])\d")
# The longest that an exit code, a country code, a carrier and an area code can be, with their separators.
_LONGEST_PREFIX = 40


class _MayMention(Func):
    """Tests a column against LIKE patterns, which are many times quicker than a regular expression.

    Most columns are empty and most texts are ASCII, so those two cheaper tests come first.
    """

    output_field = BooleanField()

    def __init__(self, column: Any, patterns: set[str]) -> None:
        super().__init__(column)
        self.patterns = sorted(patterns, key=str.isascii, reverse=True)

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **context: Any) -> tuple[str, tuple[str, ...]]:
        column, _ = compiler.compile(self.source_expressions[0])
        size = f"length(CAST({column} AS BLOB))" if connection.vendor == "sqlite" else f"octet_length({column})"
        plain = [f"{column} LIKE %s" for pattern in self.patterns if pattern.isascii()]
        others = " OR ".join(f"{column} LIKE %s" for pattern in self.patterns if not pattern.isascii())
        tests = [*plain, f"({size} <> length({column}) AND ({others}))"] if others else plain
        # PostgreSQL expects such a pattern to match every row, and would then scan on one core. The cast hides it.
        return f"(CAST({size} > 0 AND ({' OR '.join(tests)}) AS integer) = 1)", tuple(self.patterns)


class Mentions(ABC):
    # Whether a match in somebody else's row can be taken to mean this person.
    distinct = True

    @abstractmethod
    def _patterns(self, *, prose: bool) -> set[str]:
        """Return LIKE patterns that match at least every mention, in a text or else in an id."""

    @abstractmethod
    def _scrub_text(self, text: str) -> str: ...

    def candidates[M: Model](self, rows: QuerySet[M], fields: list[str]) -> QuerySet[M]:
        """Return the rows that may have a mention in one of these fields."""
        condition = Q()
        for name in fields:
            field = rows.model._meta.get_field(name)
            column = Cast(name, TextField()) if isinstance(field, JSONField) else name
            condition |= Q(_MayMention(column, self._patterns(prose=isinstance(field, TextField))))
        return rows.filter(condition)

    def scrub(self, value: Any) -> Any:
        """Return a text, or a JSON value, without the mentions."""
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        return self._scrub_text(value) if value and isinstance(value, str) else value

    def changes(self, row: Model, fields: list[str]) -> dict[str, Any]:
        """Return the new value of each field that has a mention."""
        changed = {}
        for field in fields:
            value = self.scrub(getattr(row, field))
            if value != getattr(row, field):
                longest = getattr(row._meta.get_field(field), "max_length", None)
                changed[field] = value[:longest] if isinstance(value, str) else value
        return changed


class NumberMentions(Mentions):
    """A mention is whatever the console's search would take for this number."""

    def __init__(self, e164: str) -> None:
        self._e164 = e164
        numbers = [phone_plans.split(spelling) for spelling in phones.spellings(e164)]
        forms = [phone_plans.digits_at_home(number) for number in numbers]
        # Every spelling ends in these digits, whatever is dialled before them.
        endings = (e164[-length:] for length in range(FEWEST_DIGITS, 0, -1))
        self._ending = next(ending for ending in endings if all(form.endswith(ending) for form in forms))
        any_script = [f"[{digit}{''.join(_in_script(digit, zero) for zero in _OTHER_ZEROS)}]" for digit in self._ending]
        self._end = regex.compile(_GAP.join(any_script) + r"(?!\d)")

    def _patterns(self, *, prose: bool) -> set[str]:
        return {f"%{'%'.join(_in_script(self._ending, zero))}%" for zero in ("0" + _OTHER_ZEROS if prose else "0")}

    def _scrub_text(self, text: str) -> str:
        for ending in reversed(list(self._end.finditer(text))):
            starts = _BEGINNING.finditer(
                text, max(0, ending.start() - _LONGEST_PREFIX), ending.start() + 1, overlapped=True
            )
            start = next((one.start() for one in starts if self._is_theirs(text[one.start() : ending.end()])), None)
            if start is not None:
                text = text[:start] + ERASED + text[ending.end() :]
        return text

    def _is_theirs(self, written: str) -> bool:
        for escape, character in _ESCAPES.items():
            written = written.replace(escape, character)
        # In an address, a plus after the first stands for a space.
        written = written[:2] + written[2:].replace("+", " ")
        return sum(map(str.isdecimal, written)) >= FEWEST_DIGITS and self._e164 in phones.search_candidates(written)


class UserMentions(Mentions):
    def __init__(self, user_id: str) -> None:
        self._user_id = user_id
        self._whole_word = re.compile(rf"(?<![^\W_]){re.escape(user_id)}(?![^\W_])")
        # An id such as "customer" would take that word out of every template and text.
        self.distinct = len(user_id) >= SHORTEST_DISTINCT_ID and not user_id.isalpha()

    def _patterns(self, *, prose: bool) -> set[str]:
        # JSON may be stored with escapes. Only one of the databases takes a backslash for an escape in a pattern.
        forms = (self._user_id, json.dumps(self._user_id)[1:-1])
        return {"%" + form.replace("\\", "_") + "%" for form in forms}

    def _scrub_text(self, text: str) -> str:
        return self._whole_word.sub(ERASED, text)


def _in_script(digits: str, zero: str) -> str:
    return "".join(chr(ord(zero) + int(digit)) for digit in digits)
