"""Teaches drf-spectacular what every view of the API has in common."""

from typing import Any

from drf_spectacular import openapi


class AutoSchema(openapi.AutoSchema):
    """Takes an operation's summary from the first line of its handler's docstring, and knows one kind of key."""

    def get_summary(self) -> str:
        return super().get_description().partition("\n")[0]

    def get_description(self) -> str:  # type: ignore[override]
        return super().get_description().partition("\n")[2].strip()

    def get_auth(self) -> list[Any]:
        return [{"key": []}] if self.view.authentication_classes else []
