"""Example requests and answers. The answers are made by the code that makes real ones, from rows never saved."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from api import answers, errors
from ledger.core import content
from ledger.models import Device, Message, Run
from ledger.sending.admit import Decision
from ledger.states import Channel, Halt, Hold, State

Json = dict[str, Any]

_NOW = datetime(2027, 1, 4, 9, 30, tzinfo=UTC)
ID = "01a3f6b2-7c40-7d1e-9b52-6f0e3c8a41d7"
_IDS = {"run_id": "ticket-8842", "purpose": "escalation"}
SMS = _IDS | {"to": "+14155550142", "text": "Ticket 8842 has been escalated."}
TEMPLATE = _IDS | {"to": SMS["to"], "template": "escalated", "variables": {"ticket": 8842}}
PUSH = _IDS | {"user_id": "user-17", "title": "Ticket 8842", "text": "It has been escalated."}
REGISTRATION = {"user_id": "user-17", "device_id": "iphone", "platform": "apns", "token": "5d41402abc4b2a76" * 4}
_RECEIPT: Json = {"provider_message_id": "msg_4Tq8", "request_id": "req_71c0", "cost_micros": 7475, "currency": "USD"}


def _run(used: int = 1) -> Run:
    return Run(name=_IDS["run_id"], limit=5, used=used, created_at=_NOW)


def _message(state: State, cause: Hold | Halt | None = None, *, asked: Json = SMS, **fields: Any) -> Message:
    channel, recipient = (Channel.SMS, asked["to"]) if "to" in asked else (Channel.PUSH, asked["user_id"])
    fields |= {"code": cause.value, "detail": cause.label} if cause else {}
    message = Message(id=UUID(ID), state=state, channel=channel, recipient=recipient, created_at=_NOW, **fields)
    message.purpose = asked["purpose"]
    content.freeze(message, asked.get("title", ""), asked["text"])
    return message


def _answer(message: Message, *, used: int = 1, **how: Any) -> Json:
    return answers.of_decision(Decision(message, _run(used), **how))


def error(code: str, detail: str, field: str | None = None) -> Json:
    return errors.Problem(0, code, detail, field).body()


SENT = _answer(_message(State.ACCEPTED, **_RECEIPT))
QUEUED = _answer(_message(State.QUEUED, due_at=_NOW))
SMS_ANSWERS = {
    "sent": SENT,
    "already_sent": _answer(_message(State.ACCEPTED, **_RECEIPT), repeat=True, text_differs=True),
    "queued": QUEUED,
    "held": _answer(_message(State.HELD, Hold.APPROVAL_REQUIRED), used=0),
    "budget_exhausted": _answer(_message(State.HELD, Hold.BUDGET), used=5),
    "unknown": _answer(_message(State.UNKNOWN)),
    "failed": _answer(_message(State.DEAD, Halt.NO_PROVIDER)),
    "rejected": _answer(_message(State.REJECTED, Halt.OPTED_OUT), used=0),
    "dry_run": answers.of_dry_run(Decision(_message(State.QUEUED, asked=SMS | {"text": "It’s escalated."}), _run())),
}
PUSH_ANSWERS = {
    "sent": _answer(_message(State.ACCEPTED, asked=PUSH)),
    "rejected": _answer(_message(State.REJECTED, Halt.NO_DEVICES, asked=PUSH), used=0),
}
BLANK_TEXT = error("invalid_request", "text is blank; give the words to send.", "text")
_ATTEMPT = {
    "number": 1,
    "channel": "sms",
    "provider": "infrai",
    "device_id": None,
    "outcome": "accepted",
    "error_code": None,
    "message_id": SENT["message_id"],
    "request_id": SENT["request_id"],
    "idempotent_replay": False,
    "provider_state": "queued",
    "latency_ms": 641,
    "segments": 1,
    "cost": SENT["cost_usd"],
    "currency": "USD",
    "started_at": SENT["created_at"],
}
DETAIL = SENT | {"attempts": [_ATTEMPT]}
CANCELLED = _answer(_message(State.CANCELLED, Halt.CANCELLED)) | {"attempts": [], "cancelled": True}
RUN = answers.of_run(_run(), {State.ACCEPTED.value: 1}, _RECEIPT["cost_micros"], 0)
DEVICE = answers.of_device(Device(**REGISTRATION, registered_at=_NOW))
