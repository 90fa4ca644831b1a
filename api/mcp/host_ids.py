"""The run id and step id, which only the host can set: in a header, or in the call's `_meta`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from api import unfilled
from api.fields import IdField
from api.shapes import RequestSerializer
from ledger.errors import Invalid

_HEADERS = {"run_id": "HTTP_X_RUN_ID", "step_id": "HTTP_X_STEP_ID"}
_NOT_THE_MODELS = "The host sets this, so no argument can mend it: tell a person."


class HostIds(NamedTuple):
    run_id: str | None
    step_id: str


class _IdsSerializer(RequestSerializer):
    run_id = IdField(required=False, validators=[unfilled.check_run_or_step])
    step_id = IdField(required=False, validators=[unfilled.check_run_or_step])


def read(environ: Mapping[str, Any], meta: Mapping[str, Any]) -> HostIds:
    """Wiring that is in doubt is refused, because either guess could send a second text."""
    try:
        return _agreed(
            _IdsSerializer.read({name: _header(environ, name) for name in _HEADERS}),
            _IdsSerializer.read({name: meta.get(f"smsguard/{name}") for name in _HEADERS}),
        )
    except Invalid as fault:
        raise Invalid(fault.field, f"{fault} {_NOT_THE_MODELS}") from None


def _header(environ: Mapping[str, str], name: str) -> str | None:
    value = environ.get(_HEADERS[name])
    # The web server empties a header that is not ASCII. Read as "no id", it would give two steps one key.
    if value is not None and not (value and value.isascii()):
        raise Invalid(name, f"The header for {name} is empty or not ASCII; _meta takes any characters.")
    return value


def _agreed(in_headers: dict[str, str], in_meta: dict[str, str]) -> HostIds:
    for name in _HEADERS:
        if name in in_headers and name in in_meta and in_headers[name] != in_meta[name]:
            raise Invalid(name, f"The header and _meta give different values for {name}.")
    given = in_headers | in_meta
    if given.get("run_id") == "":
        raise Invalid("run_id", "run_id is blank.")
    if given.get("step_id") and "run_id" not in given:
        raise Invalid("run_id", "A step id came with no run id (X-Run-Id, or smsguard/run_id in _meta).")
    return HostIds(given.get("run_id"), given.get("step_id", ""))
