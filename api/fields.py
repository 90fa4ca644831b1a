"""Request fields that say what is wrong and how to mend it."""

import math
from typing import Any

from django.conf import settings
from rest_framework import serializers
from rest_framework.fields import empty

from ledger.core import content
from ledger.errors import Invalid
from ledger.values import phones

LONGEST_ID = 200
MOST_VARIABLES = 100
# Past this a JSON float has lost digits, so two different ids could arrive as one.
_EXACT_FLOATS = 2**53


class TextField(serializers.CharField):
    """A string exactly as given. Its checks are written out, as DRF's validators cost a send several times more."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def run_validation(self, data: Any = empty) -> Any:
        text = self.to_internal_value(data)
        content.check_storable(self.name, text)
        if self.max_length and len(text) > self.max_length:
            raise Invalid(
                self.name,
                f"{self.name} has {len(text):,} characters; shorten it to {self.max_length:,} or fewer.",
            )
        if not text and self.required:
            raise Invalid(self.name, f"{self.name} is blank; give it a value.")
        return text

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise Invalid(self.name, f"{self.name} must be a string, in quotes.")
        return data

    @property
    def name(self) -> str:
        return str(self.field_name)


class IdField(TextField):
    """An id from the host. A number means its string, and outer white space means nothing."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=LONGEST_ID, **options)

    def to_internal_value(self, data: Any) -> str:
        if type(data) is int or (type(data) is float and data.is_integer() and abs(data) < _EXACT_FLOATS):
            return str(int(data))
        if type(data) is float and abs(data) < _EXACT_FLOATS:
            return str(data)
        return super().to_internal_value(data).strip()


class PhoneField(TextField):
    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise Invalid(self.name, f'{self.name} must be a string such as "+14155550142".')
        content.check_storable(self.name, data)
        try:
            return phones.normalise(data, settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise Invalid(self.name, f"{self.name}: {error}") from None


class VariablesField(serializers.DictField):
    def to_internal_value(self, data: Any) -> dict[str, str]:
        if not isinstance(data, dict) or len(data) > MOST_VARIABLES:
            raise Invalid("variables", f"variables must be an object of at most {MOST_VARIABLES} names and values.")
        for name, value in data.items():
            if type(value) not in (str, int, float) or (type(value) is float and not math.isfinite(value)):
                raise Invalid("variables", f"variables: {name!r} must be a string or a number.")
            content.check_storable("variables", f"{name}{value}")
        return {name: str(value) for name, value in data.items()}


class SecondsField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or not math.isfinite(seconds := super().to_internal_value(data)):
            self.fail("invalid")
        return seconds
