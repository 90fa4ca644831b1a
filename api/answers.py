"""What an agent is told about a message: its real state, and what to do next."""

from typing import Any

from api import hints
from ledger.models import Attempt, Device, Message, Run
from ledger.sending.admit import Decision
from ledger.states import Channel, Hold, State
from ledger.values import segments
from ledger.values.money import as_decimal

_STATUSES: dict[str, str] = {
    State.HELD: "held",
    State.QUEUED: "queued",
    State.SENDING: "queued",
    State.ACCEPTED: "sent",
    State.DELIVERED: "sent",
    State.UNKNOWN: "unknown",
    State.DEAD: "failed",
    State.UNDELIVERED: "failed",
    State.REJECTED: "rejected",
    State.DENIED: "rejected",
    State.EXPIRED: "rejected",
    State.CANCELLED: "rejected",
}


def status_of(decision: Decision) -> str:
    message = decision.message
    status = _STATUSES[message.state]
    if status == "held" and message.code == Hold.BUDGET:
        return "budget_exhausted"
    return "already_sent" if status == "sent" and decision.repeat else status


def of_decision(decision: Decision) -> dict[str, Any]:
    message, run = decision.message, decision.run
    answer = {
        "status": status_of(decision),
        "id": str(message.id) if decision.stored else None,
        "state": str(message.state),
        "repeat": decision.repeat,
        "text_differs": decision.text_differs,
        "channel": str(message.channel),
        "run_id": run.name,
        "step_id": message.step_id or None,
        "purpose": message.purpose,
        **_content(message),
        "message_id": message.provider_message_id or None,
        "request_id": message.request_id or None,
        "cost_usd": _usd(message.cost_micros, message.currency),
        "budget": {"limit": run.limit, "used": run.used},
        "sandbox": message.sandbox,
        "created_at": hints.moment(message.created_at),
    }
    if message.state == State.HELD:
        answer["reason"] = message.code
    if message.code:
        answer["code"], answer["detail"] = message.code, message.detail
    if message.state == State.QUEUED and message.due_at:
        answer["due_at"] = hints.moment(message.due_at)
    if message.successor_id:
        answer["resent_as"] = str(message.successor_id)
    answer["hint"] = hints.hint(decision)
    return answer


def of_message(message: Message, *, paused: bool) -> dict[str, Any]:
    return of_decision(Decision(message, message.run, paused))


def with_attempts(message: Message, *, paused: bool) -> dict[str, Any]:
    attempts = list(message.attempts.order_by("number"))
    targets = [attempt.target for attempt in attempts if attempt.target]
    devices = dict(Device.objects.filter(id__in=targets).values_list("id", "device_id"))
    return of_message(message, paused=paused) | {"attempts": [_attempt(a, devices.get(a.target)) for a in attempts]}


def of_dry_run(decision: Decision) -> dict[str, Any]:
    answer = of_decision(decision)
    new_send = not decision.repeat and decision.message.state == State.QUEUED
    would = "send" if new_send else answer["status"]
    answer |= {"status": "dry_run", "would": would, "hint": hints.dry_run(decision, would)}
    if decision.message.channel == Channel.SMS:
        answer["non_gsm_characters"] = segments.non_gsm_characters(decision.message.text)
    if not decision.repeat:
        answer["id"] = None
        answer["budget"]["used"] -= new_send
    return answer


def of_run(run: Run, states: dict[str, int], cost_micros: int, unpriced: int) -> dict[str, Any]:
    return {
        "run_id": run.name,
        "budget": {"limit": run.limit, "used": run.used},
        "states": states,
        "cost_usd": as_decimal(cost_micros),
        "unpriced": unpriced,
        "calls_only_counted": run.overflow,
        "created_at": hints.moment(run.created_at),
    }


def of_device(device: Device) -> dict[str, Any]:
    return {
        "user_id": device.user_id,
        "device_id": device.device_id,
        "platform": device.platform,
        "token_end": device.token_end,
        "time_zone": device.time_zone or None,
        "registered_at": hints.moment(device.registered_at),
    }


def _content(message: Message) -> dict[str, Any]:
    recipient, text = message.recipient or None, message.text or None
    if message.channel == Channel.PUSH:
        return {"user_id": recipient, "title": message.title or None, "text": text}
    return {"to": recipient, "text": text, "encoding": message.encoding or None, "segments": message.segments}


def _attempt(attempt: Attempt, device_id: str | None) -> dict[str, Any]:
    return {
        "number": attempt.number,
        "channel": attempt.channel,
        "provider": attempt.provider,
        "device_id": device_id,
        "outcome": attempt.outcome,
        "error_code": attempt.error_code or None,
        "message_id": attempt.provider_message_id or None,
        "request_id": attempt.request_id or None,
        "idempotent_replay": attempt.idempotent_replay,
        "provider_state": attempt.provider_state or None,
        "latency_ms": attempt.latency_ms,
        "segments": attempt.segments,
        "cost": None if attempt.cost_micros is None else as_decimal(attempt.cost_micros),
        "currency": attempt.currency or None,
        "started_at": hints.moment(attempt.started_at),
    }


def _usd(micros: int | None, currency: str) -> str | None:
    return as_decimal(micros) if micros is not None and currency == "USD" else None
