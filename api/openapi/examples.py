"""Example bodies, by the name of their schema. Answers are shaped by the real serializer, from rows never saved."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from api.answers import MessageSerializer
from api.errors import Problem
from api.shapes import Json
from ledger.core import content
from ledger.models import Message, Run
from ledger.sending.decision import Decision
from ledger.states import Channel, Halt, Hold, State

_NOW = timezone.now().replace(microsecond=0)
_IDS = {"run_id": "ticket-8842", "purpose": "escalation"}
_SMS = _IDS | {"to": "+14155550142", "text": "Ticket 8842 has been escalated."}


def _answer(state: State, cause: Hold | Halt | None = None, *, used: int = 1, **how: Any) -> Json:
    message = Message(id=UUID("01a3f6b2-7c40-7d1e-9b52-6f0e3c8a41d7"), state=state, channel=Channel.SMS)
    message.purpose, message.recipient = _SMS["purpose"], _SMS["to"]
    message.created_at = message.changed_at = message.due_at = _NOW
    message.expires_at = _NOW + timedelta(days=1)
    if cause:
        message.code, message.detail = cause.value, str(cause.label)
    content.freeze(message, "", _SMS["text"])
    return MessageSerializer.of(Decision(message, Run(name=_SMS["run_id"], limit=5, used=used), **how))


_ANSWERS = [
    _answer(State.ACCEPTED),
    _answer(State.ACCEPTED, repeat=True, text_differs=True),
    _answer(State.QUEUED),
    _answer(State.HELD, Hold.APPROVAL_REQUIRED, used=0),
    _answer(State.HELD, Hold.BUDGET, used=5),
    _answer(State.UNKNOWN),
    _answer(State.DEAD, Halt.NO_PROVIDER),
    _answer(State.REJECTED, Halt.COUNTRY_NOT_ALLOWED, used=0),
]
_SENT, _CANCELLED = _ANSWERS[0], _answer(State.CANCELLED, Halt.CANCELLED)
_AT = _SENT["created_at"]
_RUN = {"run_id": _SMS["run_id"], "budget": _SENT["budget"], "cost_usd": "0.000000", "unpriced": 0, "created_at": _AT}
_RUN |= {"states": {"cancelled": 1}, "calls_only_counted": 0}
_DEVICE = {"user_id": "user-17", "device_id": "iphone", "platform": "apns"}
_LIVE_DEVICE = _DEVICE | {"token_end": "4b2a76", "time_zone": None, "registered_at": _AT}
_REPLY = {"id": "01a3f6b3-0e11-7a30-9d52-3be1f0c4a7d9", "from": _SMS["to"], "to": None, "text": "YES"}
_REPLY |= {"received_at": _AT, "run_id": _SMS["run_id"], "in_reply_to": _SENT["id"], "metadata": None}
_EVENT = {"id": "evt_7_3_1a26f0e5c1b", "type": "reply.received", "timestamp": _AT, "data": _REPLY}

BY_SCHEMA: dict[str, Json] = {
    "SmsRequest": {
        "Text": _SMS,
        "Dry run": _SMS | {"dry_run": True},
        "Template": _IDS | {"to": _SMS["to"], "template": "escalated", "variables": {"ticket": 8842}},
    },
    "BatchRequest": {"Two texts": {"messages": [_SMS, _SMS | {"to": "+14155550143"}]}},
    "PushRequest": {"Notification": _IDS | {"user_id": "user-17", "title": "Ticket 8842", "text": "Escalated."}},
    "DeviceRequest": {"iPhone": _DEVICE | {"token": "5d41402abc4b2a76" * 4}},
    "SendAnswer": {answer["status"]: answer for answer in _ANSWERS},
    "NewOptOutRequest": {"By phone": {"to": _SMS["to"], "note": "Asked during a call."}},
    "SandboxReplyRequest": {"Yes": {"from": _SMS["to"], "text": "YES"}},
    "BatchAnswer": {"One text": {"results": [_ANSWERS[2]]}},
    "MessagePage": {"Last page": {"results": [_SENT], "next_cursor": None}},
    "MessageDetail": {"Queued": _ANSWERS[2] | {"attempts": []}},
    "Cancellation": {"Stopped": _CANCELLED | {"attempts": [], "cancelled": True}},
    "Run": {"One text": _RUN},
    "RunCancellation": {"Stopped": _RUN | {"cancelled": [_SENT["id"]], "too_late": []}},
    "Device": {"iPhone": _LIVE_DEVICE},
    "DeviceList": {"One device": {"results": [_LIVE_DEVICE]}},
    "OptOut": {"Recorded": {"to": _SMS["to"], "opted_out": True}},
    "EventPage": {"A reply": {"results": [_EVENT], "next_cursor": _EVENT["id"]}},
    "ReplyPage": {"A reply": {"results": [_REPLY], "next_cursor": _EVENT["id"]}},
    "SandboxReplyAnswer": {"Yes": _REPLY},
    "Health": {"Well": {"status": "ok"}},
    "Error": {"Blank text": Problem(400, "invalid_request", "text is blank; give it a value.", "text").body()},
    "JsonRpc": {"List the tools": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}},
}
