"""Fields of requests, which say what is wrong and how to mend it, and fields of answers."""

import math
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.core.validators import ProhibitNullCharactersValidator
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.validators import ProhibitSurrogateCharactersValidator

from ledger.core import content
from ledger.errors import Invalid
from ledger.values import phones
from ledger.values.money import as_decimal

LONGEST_ID = 200
MOST_VARIABLES = 100
# Past this a JSON float has lost digits, so two different ids could arrive as one.
_EXACT_FLOATS = 2**53
# `content.check_storable` does their work in a fraction of the time, and says where the fault is.
_REPLACED_VALIDATORS = (ProhibitNullCharactersValidator, ProhibitSurrogateCharactersValidator)


class TextField(serializers.CharField):
    """A string exactly as given. It may be empty unless it is required."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, allow_blank=not options.get("required", True), **options)
        self.validators = [check for check in self.validators if not isinstance(check, _REPLACED_VALIDATORS)]

    def bind(self, field_name: str, parent: Any) -> None:
        super().bind(field_name, parent)
        self.name = field_name
        self.error_messages |= {
            "required": f"{field_name} is required.",
            "blank": f"{field_name} is blank; give it a value.",
        }

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise Invalid(self.name, f"{self.name} must be a string, in quotes.")
        content.check_storable(self.name, data)
        if self.max_length and len(data) > self.max_length:
            advice = f"shorten it to {self.max_length:,} or fewer"
            raise Invalid(self.name, f"{self.name} has {len(data):,} characters; {advice}.")
        if not data and not self.allow_blank:
            self.fail("blank")
        return data


@extend_schema_field({"type": ["string", "number"], "maxLength": LONGEST_ID})
class IdField(TextField):
    """An id from the host. A number means its string, and outer white space means nothing."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=LONGEST_ID, **options)

    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, str):
            data = data.strip()
        elif type(data) is int:
            data = str(data)
        elif type(data) is float and abs(data) < _EXACT_FLOATS:
            data = str(int(data) if data.is_integer() else data)
        return super().to_internal_value(data)


class PhoneField(TextField):
    """A number that can be texted, in any usual spelling. Its value is in E.164."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise Invalid(self.name, f'{self.name} must be a string such as "+14155550142".')
        try:
            return phones.normalise(super().to_internal_value(data), settings.SMSGUARD_DEFAULT_REGION)
        except phones.BadNumber as error:
            raise Invalid(self.name, f"{self.name}: {error}") from None


@extend_schema_field({"type": "object", "additionalProperties": {"type": ["string", "number"]}})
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
        if isinstance(data, bool):
            self.fail("invalid")
        seconds = super().to_internal_value(data)
        if not math.isfinite(seconds):
            self.fail("invalid")
        return seconds


class MomentField(serializers.DateTimeField):
    """A time in an answer: RFC 3339, in UTC, to the millisecond."""

    def to_representation(self, value: datetime) -> str:
        return moment(value)


@extend_schema_field({"type": "string", "pattern": r"^-?\d+\.\d+$"})
class MoneyField(serializers.Field[int, Any, str, Any]):
    """Millionths of a currency's unit, written as a decimal string."""

    def to_representation(self, value: int) -> str:
        return as_decimal(value)


def moment(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
