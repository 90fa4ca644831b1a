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

type Json = dict[str, Any]
AnyField = Field[Any, Any, Any, Any]
type Convert = Callable[[Any], Any]

# Their values are JSON's own already.
_PLAIN_FIELDS = (serializers.CharField, serializers.ChoiceField, serializers.BooleanField, serializers.IntegerField)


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
        serializer.fields = serializer._fields_needed(data)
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
        known = self._all_fields
        if not data.keys() <= known.keys():
            name = next(name for name in data if name not in known)
            guess = difflib.get_close_matches(name[:100], known, n=1)
            advice = f"did you mean {guess[0]}?" if guess else f"the fields are {', '.join(known)}."
            raise Invalid(name, f"{name[:100]!r} is not a field; {advice}")
        return {name: value for name, value in data.items() if value is not None}

    def _fields_needed(self, data: Any) -> dict[str, AnyField]:
        """Leave out the fields that DRF would skip, since it does so by raising an exception for each."""
        given = data if isinstance(data, dict) else ()
        always = self._always_needed
        return {name: field for name, field in self._all_fields.items() if name in given or name in always}

    @cached_property
    def _all_fields(self) -> dict[str, AnyField]:
        return dict(self.fields)

    @cached_property
    def _always_needed(self) -> set[str]:
        return {name for name, field in self._all_fields.items() if field.required or field.default is not empty}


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
        answer: Json = {}
        for name, read, write, field in self._plan:
            value = read(instance)
            if value is None or value == "":
                if field.allow_null:
                    answer[name] = None
                elif field.required:
                    answer[name] = value
            elif value is not empty:
                answer[name] = write(value) if write else value
        return answer

    @cached_property
    def _plan(self) -> list[tuple[str, Convert, Convert | None, AnyField]]:
        return [
            (name, self._reader(name, field), None if type(field) in _PLAIN_FIELDS else field.to_representation, field)
            for name, field in self.fields.items()
            if not field.write_only
        ]

    def _reader(self, name: str, field: AnyField) -> Convert:
        if field.source == "*":
            return lambda instance: instance
        # DRF has methods of its own with such names, like `get_value`.
        method = None if hasattr(serializers.Serializer, f"get_{name}") else getattr(self, f"get_{name}", None)
        return method or attrgetter(str(field.source))
