"""The shape of every answer that api.answers and api.errors give."""

from typing import Any

from ledger.models import Attempt
from ledger.models.devices import Platform
from ledger.states import Channel, Hold, State

Schema = dict[str, Any]

STATUSES = ["sent", "already_sent", "queued", "held", "budget_exhausted", "unknown", "failed", "rejected"]


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def closed(always: Schema, sometimes: Schema | None = None) -> Schema:
    properties = always | (sometimes or {})
    return {"type": "object", "properties": properties, "required": list(always), "additionalProperties": False}


def array(items: Schema, **more: Any) -> Schema:
    return {"type": "array", "items": items, **more}


def typed(kind: str, description: str = "", **more: Any) -> Schema:
    return {"type": kind, **({"description": description} if description else {}), **more}


def string(description: str = "", **more: Any) -> Schema:
    return typed("string", description, **more)


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


def _count(description: str = "") -> Schema:
    return typed("integer", description, minimum=0)


def _time(description: str = "") -> Schema:
    return string(description, format="date-time")


def _money(description: str) -> Schema:
    return string(description, pattern=r"^-?\d+\.\d+$")


_BUDGET = closed({"limit": _count("Messages that the run may send."), "used": _count("Slots that it has spent.")})
_DECISION = {
    "status": string("What to tell the agent.", enum=STATUSES),
    "id": _or_null(string("smsguard's id. Null for a call that was only counted.", format="uuid")),
    "state": string("The message's state in the ledger.", enum=State.values),
    "repeat": typed("boolean", "An earlier call had already claimed this key."),
    "text_differs": typed("boolean", "This call's wording differs from the first, and is not sent."),
    "channel": string(enum=Channel.values),
    "run_id": string(),
    "step_id": _or_null(string()),
    "purpose": string("As it was first spelt."),
    "text": _or_null(string("The first wording. Null once redacted, or until a template has rendered.")),
    "message_id": _or_null(string("The provider's id for the message.")),
    "request_id": _or_null(string("The provider's id for the request.")),
    "cost_usd": _or_null(_money("Null if not yet priced, or priced in another currency.")),
    "budget": _BUDGET,
    "sandbox": typed("boolean", "True for a test agent, which reaches no real device."),
    "created_at": _time(),
    "hint": string("One or two sentences that tell a model what to do next."),
}
_WHERE_IT_APPLIES = {
    "to": _or_null(string("SMS: the recipient in E.164. Null once erased.")),
    "encoding": _or_null(string("SMS only.", enum=["GSM-7", "UCS-2", None])),
    "segments": _count("SMS: billed parts."),
    "user_id": _or_null(string("Push: the recipient. Null once erased.")),
    "title": _or_null(string("Push only.")),
    "reason": string("Why it waits for a person.", enum=Hold.values),
    "code": string("Why it has not gone out, in smsguard's or the provider's vocabulary."),
    "detail": string("`code` in words."),
    "due_at": _time("When a queued message is next tried."),
    "resent_as": string("The message that a person sent in its place.", format="uuid"),
}
_ATTEMPTS = {"attempts": array(ref("Attempt"))}
_DRY_RUN = {
    "status": string(enum=["dry_run"]),
    "id": _or_null(string("Null unless a real call would be a repeat.", format="uuid")),
    "would": string("`send`, or the status that a real call would get.", enum=["send", *STATUSES]),
}
_NON_GSM = {"non_gsm_characters": array(string(), description="SMS: the characters that force UCS-2.")}
_ATTEMPT = {
    "number": _count(),
    "channel": string(enum=Channel.values),
    "provider": string(),
    "device_id": _or_null(string("Push only.")),
    "outcome": string(enum=Attempt.Outcome.values),
    "error_code": _or_null(string()),
    "message_id": _or_null(string()),
    "request_id": _or_null(string()),
    "idempotent_replay": typed("boolean", "The provider said that it had seen this message before."),
    "provider_state": _or_null(string("In the provider's own words.")),
    "latency_ms": _or_null(_count()),
    "segments": _or_null(_count()),
    "cost": _or_null(_money("In `currency`. Null means not yet priced, never free.")),
    "currency": _or_null(string()),
    "started_at": _time(),
}
_RUN = {
    "run_id": string(),
    "budget": _BUDGET,
    "states": closed({}, {state: _count() for state in State.values}),
    "cost_usd": _money("The sum of the prices known in US dollars."),
    "unpriced": _count("Texts that went out and are not in `cost_usd`."),
    "calls_only_counted": _count("Calls past the bounds on held and rejected messages."),
    "created_at": _time(),
}
_DEVICE = {
    "user_id": string(),
    "device_id": string(),
    "platform": string(enum=Platform.values),
    "token_end": string("The token's last few characters."),
    "time_zone": _or_null(string()),
    "registered_at": _time(),
}
_ERROR = {
    "status": string(enum=["error"]),
    "code": string("For programs."),
    "detail": string("The cause and the fix, for a person or a model."),
    "field": _or_null(string("The field at fault.")),
}

COMPONENTS: dict[str, Schema] = {
    "Message": closed(_DECISION, _WHERE_IT_APPLIES),
    "DryRun": closed(_DECISION | _DRY_RUN, _WHERE_IT_APPLIES | _NON_GSM),
    "SendAnswer": {"oneOf": [ref("Message"), ref("DryRun")]},
    "BatchAnswer": closed({"results": array({"oneOf": [ref("Message"), ref("Error")]}, description="In order.")}),
    "MessageDetail": closed(_DECISION | _ATTEMPTS, _WHERE_IT_APPLIES),
    "Cancellation": closed(
        _DECISION | _ATTEMPTS | {"cancelled": typed("boolean", "True if it did not go out, and now never will.")},
        _WHERE_IT_APPLIES,
    ),
    "MessagePage": closed(
        {"results": array(ref("Message")), "next_cursor": _or_null(string("Null on the last page.", format="uuid"))}
    ),
    "Attempt": closed(_ATTEMPT),
    "Run": closed(_RUN),
    "Device": closed(_DEVICE),
    "DeviceList": closed({"results": array(ref("Device"))}),
    "Error": closed(_ERROR),
}
