"""Request bodies, derived from the serializers, with the rules that their fields do not declare."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import Direction
from rest_framework.fields import Field

from api import serializers
from api.fields import MOST_VARIABLES, IdField, VariablesField
from api.openapi.schemas import Schema
from ledger.core.content import LONGEST_TEXT


class _Body(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    target_class: Any = serializers.DeviceSerializer

    def map_serializer(self, auto_schema: AutoSchema, direction: Direction) -> Schema:
        schema: Schema = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)  # type: ignore[no-untyped-call]
        fields = self.target.fields
        properties = {name: _as_accepted(fields[name], shape) for name, shape in schema["properties"].items()}
        return {
            "type": "object",
            "properties": properties,
            "required": schema["required"],
            "additionalProperties": False,
        }


class _SendBody(_Body):  # type: ignore[no-untyped-call]
    target_class = serializers.SendSerializer
    match_subclasses = True

    def map_serializer(self, auto_schema: AutoSchema, direction: Direction) -> Schema:
        schema = super().map_serializer(auto_schema, direction)
        if isinstance(self.target, serializers.SmsSerializer):
            schema["properties"]["text"]["maxLength"] = LONGEST_TEXT
        return schema | {"description": "Give either `text` or `template`. A null counts as left out."}


def _as_accepted(field: Field[Any, Any, Any, Any], schema: Schema) -> Schema:
    kinds = [schema["type"], "number"] if isinstance(field, IdField) else [schema["type"]]
    if isinstance(field, VariablesField):
        schema |= {"additionalProperties": {"type": ["string", "number"]}, "maxProperties": MOST_VARIABLES}
    if not field.required:
        kinds.append("null")
        schema.pop("minLength", None)
        schema |= {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": kinds if len(kinds) > 1 else kinds[0]}
