"""The base classes of every request and answer. The OpenAPI document is derived from their subclasses."""

import difflib
from collections.abc import Callable
from functools import cache, cached_property
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, ClassVar, Self

from rest_framework import serializers
from rest_framework.fields import Field, empty

from api.errors import as_invalid
from ledger.errors import Invalid

Json = dict[str, Any]


class RequestSerializer(serializers.Serializer[Any]):
    """A DRF serializer that takes null as "left out", and refuses a field that it does not know.

    Strict function calling sends null for whatever a model leaves out, and a misspelt `step_id` would change the key.
    """

    _idle: ClassVar[list[Any]]

    def __init_subclass__(cls) -> None:
        cls._idle = []

    @classmethod
    def read(cls, data: Any, **context: Any) -> Json:
        """Return the validated data, or raise Invalid for the first fault.

        Instances are used again, one caller at a time, because building one costs more than the rest of a request.
        """
        try:
            serializer = cls._idle.pop()
        except IndexError:
            serializer = cls()
        serializer.initial_data = data
        serializer.context.update(context)
        try:
            checked: Json = serializer.run_validation(data)
        except serializers.ValidationError as error:
            raise as_invalid(error) from None
        finally:
            serializer.initial_data = None
            serializer.context.clear()
            cls._idle.append(serializer)
        return checked

    def run_validation(self, data: Any = empty) -> Any:
        try:
            return super().run_validation(self._given(data))
        except Invalid as fault:
            raise serializers.ValidationError({fault.field: [str(fault)]}) from None

    def _given(self, data: Any) -> Json:
        if not isinstance(data, dict):
            raise Invalid("body", "The request must be a JSON object.")
        known = self._names
        if not known.issuperset(data):
            name = next(name for name in data if name not in known)
            guess = difflib.get_close_matches(name[:100], known, n=1)
            advice = f"did you mean {guess[0]}?" if guess else f"the fields are {', '.join(self.fields)}."
            raise Invalid(name, f"{name[:100]!r} is not a field; {advice}")
        return {name: value for name, value in data.items() if value is not None}

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.fields)


class AnswerSerializer(serializers.Serializer[Any]):
    """A DRF serializer for output, which works out once how to read each field.

    A field's value is the attribute that its `source` names, or what the method `get_<field>` returns. None and ""
    are written as null where the field has `allow_null`, and left out where it has `required=False`. A method
    leaves its field out by returning `empty`.
    """

    @classmethod
    def of(cls, instance: Any = None, /, **attributes: Any) -> Json:
        """Shape an object, or the attributes given by name."""
        return cls._shared().to_representation(SimpleNamespace(**attributes) if instance is None else instance)

    @classmethod
    @cache
    def _shared(cls) -> Self:
        return cls()

    def to_representation(self, instance: Any) -> Json:
        answer = {}
        for name, read, field in self._readers:
            value = read(instance)
            if value is None or value == "":
                if field.allow_null:
                    answer[name] = None
                elif field.required:
                    answer[name] = value
            elif value is not empty:
                answer[name] = field.to_representation(value)
        return answer

    @cached_property
    def _readers(self) -> list[tuple[str, Callable[[Any], Any], Field[Any, Any, Any, Any]]]:
        return [(name, self._reader(name, field), field) for name, field in self.fields.items() if not field.write_only]

    def _reader(self, name: str, field: Field[Any, Any, Any, Any]) -> Callable[[Any], Any]:
        if field.source == "*":
            return lambda instance: instance
        return getattr(self, f"get_{name}", None) or attrgetter(str(field.source))
