"""Finds a person's number or user id inside other text, and takes it out."""

import re
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import phonenumbers
from django.db.models import Model, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.db.models.lookups import Regex

from ledger.values import phones

M = TypeVar("M", bound=Model)

ERASED = "[erased]"
# Anything shorter is too likely to be a ticket's number or an ordinary word.
FEWEST_DIGITS = 7
SHORTEST_DISTINCT_ID = 8
_GAP = "(?:[-+ ._/()\u00a0\u2010-\u2015\u202f]|%2[089]){0,3}"


@dataclass(frozen=True)
class Mentions:
    exact: re.Pattern[str]
    # Matches at least as much, in a form that both databases run quickly.
    rough: str
    # Whether a match in somebody else's row can be taken to mean this person.
    distinct: bool = True

    @classmethod
    def of_number(cls, e164: str) -> Self:
        forms = [phonenumbers.parse(spelling) for spelling in phones.spellings(e164)]
        cores = sorted({core for form in forms for core in _written_digits(form)}, key=len, reverse=True)
        rough = "|".join(_GAP.join(core) for core in cores)
        country = f"(?:(?:00|011) ?)?{forms[0].country_code}{_GAP}"
        return cls(re.compile(rf"(?:\+|%2[Bb0]|(?<![0-9]))(?:{country})?\(?(?:{rough})(?![0-9])"), rough)

    @classmethod
    def of_user(cls, user_id: str) -> Self:
        literal = re.escape(user_id)
        # An id such as "customer" would take that word out of every template and text.
        distinct = len(user_id) >= SHORTEST_DISTINCT_ID and not user_id.isalpha()
        return cls(re.compile(rf"(?<![^\W_]){literal}(?![^\W_])"), literal, distinct)

    def candidates(self, rows: QuerySet[M], fields: list[str]) -> QuerySet[M]:
        # One search a row costs half as much as one a field. A match across two fields only adds a candidate.
        words = Concat(*fields, Value(""), output_field=TextField())
        return rows.filter(Regex(words, self.rough))

    def scrub(self, value: Any) -> Any:
        """A text, or a JSON value, without the mentions."""
        if isinstance(value, dict):
            return {key: self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        return self.exact.sub(ERASED, value) if isinstance(value, str) else value

    def changes(self, row: Model, fields: list[str]) -> dict[str, Any]:
        """The new value of each field that has a mention."""
        changed = {}
        for field in fields:
            if (value := self.scrub(getattr(row, field))) != getattr(row, field):
                longest = getattr(row._meta.get_field(field), "max_length", None)
                changed[field] = value[:longest] if isinstance(value, str) else value
        return changed


def _written_digits(number: phonenumbers.PhoneNumber) -> set[str]:
    national = phonenumbers.national_significant_number(number)
    at_home = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    forms = {national, phonenumbers.normalize_digits_only(at_home)}
    return {form if len(form) >= FEWEST_DIGITS else f"{number.country_code}{form}" for form in forms}
