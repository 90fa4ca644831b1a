"""Infrai's wire protocol, with a switch for each point that its documents leave open."""

import secrets
from dataclasses import dataclass, replace
from decimal import Decimal

from aiohttp import web

from tests.fakes.script import Call
from tests.fakes.server import FakeServer

DAY = 86400
STATUSES = {
    "INVALID_ARGUMENT": 400,
    "RECIPIENT_SUPPRESSED": 400,
    "UNAUTHORIZED": 401,
    "INSUFFICIENT_CREDIT": 402,
    "KEY_REVOKED": 403,
    "SCOPE_INSUFFICIENT": 403,
    "SENDER_NOT_REGISTERED": 403,
    "SMS_MESSAGE_NOT_FOUND": 404,
    "IDEMPOTENCY_CONFLICT": 409,
    "SMS_NOT_CANCELLABLE": 409,
    "RATE_LIMIT_USER": 429,
    "VENDOR_QUOTA_EXCEEDED": 429,
    "INTERNAL": 500,
    "MAINTENANCE": 503,
    "VENDOR_DOWN": 503,
    "VENDOR_TIMEOUT": 503,
}


@dataclass
class Bill:
    """One reading of the usage route."""

    calls_include_failures: bool = False
    calls_include_replays: bool = False
    # Seconds before a call shows on the bill.
    lag: float = 0
    # "rolling": exactly 30 days. "calendar": today and 29 whole UTC days. "calendar+1": today and 30.
    window: str = "rolling"
    omit_empty_row: bool = True

    def start(self, now):
        midnight = now - now % DAY
        return {
            "rolling": now - 30 * DAY,
            "calendar": midnight - 29 * DAY,
            "calendar+1": midnight - 30 * DAY,
        }[self.window]


class FakeInfrai(FakeServer):
    api_key = "ifr_pk_proj_fake_0123456789"
    bad_credentials_code = "UNAUTHORIZED"

    def __init__(self, *, honour_keys=False, bill=None, **options):
        super().__init__(**options)
        self.honour_keys = honour_keys
        self.bill = bill or Bill()
        self.price = Decimal("0.007475")
        self.balance = Decimal(2)
        self.suppressed = set()
        # (time, "sent" | "failed" | "replayed", cost) for each call that the bill could count.
        self.metered = []
        self._by_key = {}

    @property
    def env(self):
        return {"INFRAI_API_KEY": self.api_key, "INFRAI_BASE_URL": self.url}

    def routes(self):
        return [
            web.post("/v1/sms/send", self.handle_send),
            web.get("/v1/sms/status/{id}", self.reading(self._status)),
            web.post("/v1/sms/cancel/{id}", self.reading(self._cancel)),
            web.post("/v1/sms/suppression/check", self.reading(self._suppression)),
            web.get("/v1/account/balance", self.reading(self._balance)),
            web.get("/v1/account/usage", self.reading(self._usage)),
        ]

    def authorised(self, request):
        return request.headers.get("Authorization") == f"Bearer {self.api_key}"

    def new_id(self):
        return f"msg_{secrets.token_hex(12)}"

    async def read_call(self, request):
        fields = await request.json()
        key = fields.get("idempotency_key") or request.headers.get("Idempotency-Key", "")
        return Call(fields["to"], fields["body"], fields.get("from") or "", key, fields)

    def record(self, call):
        sent = super().record(call)
        self.metered.append((call.time, "sent", self.price))
        if call.key:
            self._by_key[call.key] = sent
        return sent

    def decide(self, call, behaviour):
        if not behaviour.accepted:
            self.metered.append((call.time, "failed", 0))
        elif self.honour_keys and (first := self._by_key.get(call.key)):
            return self._replay(first, call, behaviour)
        return super().decide(call, behaviour)

    def _replay(self, first, call, behaviour):
        if first.fields != call.fields:
            self.metered.append((call.time, "failed", 0))
            return self.refusal("IDEMPOTENCY_CONFLICT", "")
        self.metered.append((call.time, "replayed", 0))
        if behaviour.status is not None:
            return super().decide(call, replace(behaviour, accepted=False))
        return self.success(first, replay=True)

    def success(self, sent, replay=False):
        data = {"message_id": sent.id, "state": "queued", "segments": 1, "cost_usd": float(self.price)}
        return _envelope(data, idempotent_replay=replay, cost_usd=float(self.price))

    def refusal(self, code, message):
        status = STATUSES[code]
        error = {
            "code": code,
            "message": message or code.replace("_", " ").capitalize(),
            "retryable": status in (429, 503),
            "request_id": _request_id(),
        }
        return web.json_response({"ok": False, "data": None, "error": error}, status=status)

    async def _status(self, request):
        if not (sent := self.by_id.get(request.match_info["id"])):
            return self.refusal("SMS_MESSAGE_NOT_FOUND", "")
        return _envelope({"message_id": sent.id, "status": sent.state, "error_code": sent.error_code or None})

    async def _cancel(self, request):
        if sent := self.by_id.get(request.match_info["id"]):
            if sent.state not in ("queued", "cancelled"):
                return self.refusal("SMS_NOT_CANCELLABLE", "")
            sent.state = "cancelled"
        return await self._status(request)

    async def _suppression(self, request):
        return _envelope({"suppressed": (await request.json())["phone"] in self.suppressed})

    async def _balance(self, request):
        return _envelope({"balance_usd": float(self.balance), "currency": "USD"})

    async def _usage(self, request):
        row = self.usage_row()
        rows = [{"key": "email.send", "label": "email.send", "cost": 0.01, "calls": 20, "failed_calls": 1}]
        if row["calls"] or row["failed_calls"] or not self.bill.omit_empty_row:
            rows.append(row)
        totals = {"total_cost": sum(r["cost"] for r in rows), "total_calls": sum(r["calls"] for r in rows)}
        return _envelope({"period": "30d", **totals, "breakdown": rows})

    def usage_row(self):
        now = self.clock()
        start, end = self.bill.start(now), now - self.bill.lag
        shown = [(kind, cost) for at, kind, cost in self.metered if start <= at <= end]
        kinds = [kind for kind, _ in shown]
        calls = kinds.count("sent")
        calls += kinds.count("failed") * self.bill.calls_include_failures
        calls += kinds.count("replayed") * self.bill.calls_include_replays
        cost = float(sum(cost for _, cost in shown))
        return {
            "key": "sms.send",
            "label": "sms.send",
            "cost": cost,
            "calls": calls,
            "failed_calls": kinds.count("failed"),
        }


def _request_id():
    return f"req_{secrets.token_hex(8)}"


def _envelope(data, **metadata):
    metadata = {"request_id": _request_id(), "latency_ms": 1, "vendor": "fake", **metadata}
    return web.json_response({"ok": True, "data": data, "error": None, "metadata": metadata})
