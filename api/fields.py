"""Fields of requests, which say what is wrong and how to mend it, and fields of answers."""

import math
import re
import zoneinfo
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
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
MOST_METADATA = 20
LONGEST_METADATA_NAME = 64
LONGEST_METADATA_VALUE = 500
# `fromisoformat` alone would take a bare date for midnight, and years that overflow in another zone.
_DATE_AND_TIME = re.compile(r"[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?", re.ASCII)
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
        self.error_messages = {
            **self.error_messages,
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


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}, "maxProperties": MOST_METADATA})
class MetadataField(serializers.DictField):
    def to_internal_value(self, data: Any) -> dict[str, str]:
        if not isinstance(data, dict) or len(data) > MOST_METADATA:
            raise Invalid("metadata", f"metadata must be an object of at most {MOST_METADATA} names and strings.")
        for name, value in data.items():
            if not 0 < len(name) <= LONGEST_METADATA_NAME:
                raise Invalid("metadata", f"metadata: a name needs 1 to {LONGEST_METADATA_NAME} characters.")
            if not isinstance(value, str) or len(value) > LONGEST_METADATA_VALUE:
                limit = f"at most {LONGEST_METADATA_VALUE} characters"
                raise Invalid("metadata", f"metadata: {name!r} must be a string, in quotes, of {limit}.")
            content.check_storable("metadata", name + value)
        return data


@extend_schema_field({"type": "string", "examples": ["2027-01-05T09:00:00Z"]})
class TimeField(serializers.Field[datetime, Any, str, Any]):
    """An RFC 3339 time. Without an offset its value is naive, and something else must say where it is local."""

    def to_internal_value(self, data: Any) -> datetime:
        typed = data.strip().upper() if isinstance(data, str) else ""
        if _DATE_AND_TIME.fullmatch(typed):
            with suppress(ValueError):
                return datetime.fromisoformat(typed)
        raise serializers.ValidationError("Give a real date and time, written as 2027-01-05T09:00:00Z.")


class TimeZoneField(TextField):
    """An IANA name in any case, or one of `words`."""

    def __init__(self, *words: str, **options: Any) -> None:
        super().__init__(max_length=64, **options)
        self.words = words

    def to_internal_value(self, data: Any) -> str:
        typed = super().to_internal_value(data).strip().lower()
        name = typed if typed in self.words else _time_zones().get(typed)
        if name is None:
            choices = ", or ".join(["an IANA name, such as Europe/London", *self.words])
            raise Invalid(self.name, f"{self.name} must be {choices}.")
        return name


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


@cache
def _time_zones() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}
