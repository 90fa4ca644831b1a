"""Vonage's SMS and Reports APIs. Its callbacks are signed by the official package."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import urlencode
from uuid import uuid4

import jwt
from aiohttp import web

from ledger.providers.http import FORM, JSON
from ledger.values.segments import measure
from tests.fakes.script import Behaviour, Call
from tests.fakes.webhooks import Callback, CallingFake


def accept_first_part_only():
    """Take the first part of a long text, and throttle the others."""
    return Behaviour(message="first part only")


class FakeVonage(CallingFake):
    """`accepted` has one entry for each text, under the id of its first part. `parts` has every id."""

    api_key = "abcd1234"
    api_secret = "fake-vonage-api-secret"
    signature_secret = "fake-vonage-signature-secret-0123456789"
    webhook_token = "fake-vonage-url-token"
    sender = "12025550100"
    login = f"{api_key}:{api_secret}"
    bad_credentials_code = "4"

    def __init__(self, *, signs=True, style="form", **options):
        super().__init__(**options)
        self.new_state = "accepted"
        # Whether callbacks are signed; if not, `env` sets a token for the URL.
        self.signs = signs
        # How callbacks carry their fields: "form", "json" or "query"; or "messages" for the Messages API's format.
        self.style = style
        # Without next links, a report that does not fit in a page is only marked TRUNCATED.
        self.next_links = True
        self.reports_enabled = True
        # Vonage charges for each.
        self.records_read = 0
        self.balance = 10.25
        self.price = "0.03330000"
        self.parts = {}
        self._most_parts = None

    @property
    def env(self):
        signing = {"VONAGE_SIGNATURE_SECRET": self.signature_secret, "VONAGE_SIGNATURE_METHOD": "sha256"}
        return {
            "VONAGE_API_KEY": self.api_key,
            "VONAGE_API_SECRET": self.api_secret,
            "VONAGE_FROM": self.sender,
            "VONAGE_BASE_URL": self.url,
            **(signing if self.signs else {"VONAGE_WEBHOOK_TOKEN": self.webhook_token}),
        }

    def status_callback(self, sent, state="delivered", error_code="", part=0):
        if self.style == "messages":
            return self._messages_api_callback(
                sent.fields["callback"], self._messages_api_status(sent, state, error_code)
            )
        fields = {
            "messageId": self.parts[sent.id][part],
            "msisdn": sent.to.lstrip("+"),
            "to": sent.sender,
            "status": state,
            "err-code": str(error_code or 0),
            "price": self.price,
            "client-ref": sent.key,
        }
        return self._callback(sent.fields["callback"], fields)

    def status_callbacks(self, sent, state):
        parts = range(1 if self.style == "messages" else len(self.parts[sent.id])) if "callback" in sent.fields else ()
        return [self.status_callback(sent, state, part=part) for part in parts]

    def reply_callback(self, public_url, phone, text, **fields):
        token = "" if self.signs else f"?token={self.webhook_token}"
        if self.style == "messages":
            reply = {"message_uuid": str(uuid4()), "from": phone.lstrip("+"), "to": self.sender}
            reply |= {"message_type": "text", "text": text, "sms": {"num_messages": "1"}}
            return self._messages_api_callback(f"{public_url}/webhooks/vonage/inbound{token}", {**reply, **fields})
        reply = {"messageId": self.new_id(), "msisdn": phone.lstrip("+"), "to": self.sender, "text": text}
        return self._callback(f"{public_url}/webhooks/vonage/inbound{token}", {**reply, **fields})

    def long_reply_callbacks(self, public_url, phone, texts, reference="7"):
        """One callback for each part of a long reply."""
        shared = {"concat": "true", "concat-ref": reference, "concat-total": str(len(texts))}
        return [
            self.reply_callback(public_url, phone, text, **shared, **{"concat-part": str(number)})
            for number, text in enumerate(texts, 1)
        ]

    def _messages_api_status(self, sent, state, error_code):
        """One status covers every part."""
        parts = len(self.parts[sent.id])
        error = {"type": f"https://developer.vonage.com/api-errors/messages#{error_code}", "title": error_code}
        return {
            "message_uuid": sent.id,
            "to": sent.to.lstrip("+"),
            "from": sent.sender,
            "status": state,
            "client_ref": sent.key,
            "usage": {"currency": "EUR", "price": str(Decimal(self.price) * parts)},
            "sms": {"count_total": str(parts)},
            **({"error": error} if error_code else {}),
        }

    def _messages_api_callback(self, url, fields):
        timestamp = datetime.fromtimestamp(self.clock(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        body = json.dumps({"channel": "sms", "timestamp": timestamp, **fields}).encode()
        return Callback(url, body, JSON | (self.jwt_header(body) if self.signs else {}))

    def jwt_header(self, body, secret=None, **changes):
        claims = {"iat": int(self.clock()), "jti": str(uuid4()), "iss": "Vonage", "api_key": self.api_key}
        claims |= {"payload_hash": hashlib.sha256(body).hexdigest(), **changes}
        key = jwt.Key.from_secret(secret or self.signature_secret, "HS256")
        return {"Authorization": f"Bearer {jwt.encode(claims, key, 'HS256')}"}

    def _callback(self, url, fields):
        if self.signs:
            # Slow to import, and most users of this fake never sign.
            from vonage_http_client import Auth

            auth = Auth(self.api_key, signature_secret=self.signature_secret, signature_method="sha256")
            fields |= {"timestamp": str(int(self.clock())), "nonce": secrets.token_hex(8)}
            fields["sig"] = auth.sign_params(fields).upper()
        if self.style == "query":
            return Callback(f"{url}{'&' if '?' in url else '?'}{urlencode(fields)}", b"", {}, "GET")
        if self.style == "json":
            return Callback(url, json.dumps(fields).encode(), JSON)
        return Callback(url, urlencode(fields).encode(), FORM)

    def routes(self):
        return [
            web.post("/sms/json", self.handle_send),
            web.get("/account/get-balance", self.reading(self._balance)),
            web.get("/v2/reports/records", self.reading(self._report)),
        ]

    def new_id(self):
        return secrets.token_hex(8).upper()

    async def read_call(self, request):
        fields = dict(await request.post())
        return Call(f"+{fields['to']}", fields["text"], fields["from"], fields.get("client-ref", ""), fields)

    def decide(self, call, behaviour):
        self._most_parts = 1 if behaviour.message == accept_first_part_only().message else None
        try:
            return super().decide(call, behaviour)
        finally:
            self._most_parts = None

    def record(self, call):
        sent = super().record(call)
        others = [self.new_id() for _ in range(measure(call.text).segments - 1)]
        self.parts[sent.id] = [sent.id, *others][: self._most_parts]
        return sent

    def success(self, sent):
        shared = {
            "status": "0",
            "to": sent.to.lstrip("+"),
            "message-price": self.price,
            "remaining-balance": str(self.balance),
            "network": "310260",
            "client-ref": sent.key,
        }
        taken = [{"message-id": part, **shared} for part in self.parts[sent.id]]
        throttled = [{"status": "1", "error-text": "Throttled"}] * (measure(sent.text).segments - len(taken))
        return _answer(taken + throttled)

    def refusal(self, code, message):
        return _answer([{"status": str(code), "error-text": message or f"Error {code}"}])

    def refused_read(self):
        return web.json_response({"title": "Unauthorized", "detail": "Wrong credentials"}, status=401)

    async def _balance(self, request):
        return web.json_response({"value": self.balance, "autoReload": False})

    async def _report(self, request):
        if not self.reports_enabled:
            return web.json_response({"title": "Forbidden", "detail": "Reports is not enabled"}, status=403)
        query = request.query
        if "id" in query:
            rows = [(sent, query["id"]) for sent in self.accepted if query["id"] in self.parts[sent.id]]
        else:
            start, end = (datetime.fromisoformat(query[name]).timestamp() for name in ("date_start", "date_end"))
            if not 0 < end - start <= 86400:
                return web.json_response({"title": "Unprocessable entity"}, status=422)
            rows = [(sent, part) for sent in self.accepted if start <= sent.time < end for part in self.parts[sent.id]]
        rows = [(sent, part) for sent, part in rows if query.get("to") in (None, sent.to.lstrip("+"))]
        page, link = self.page_of(rows, request, "cursor", 1000)
        self.records_read += len(page)
        return web.json_response(
            {
                "request_status": "TRUNCATED" if link else "SUCCESS",
                "_links": {"next": {"href": self.url + link}} if link and self.next_links else {},
                "records": [self._record(*row) for row in page],
            }
        )

    def _record(self, sent, part):
        return {
            "message_id": part,
            "client_ref": sent.key or None,
            "from": sent.sender,
            "to": sent.to.lstrip("+"),
            "status": sent.state,
            "error_code": str(sent.error_code or 0),
            "total_price": self.price,
            "currency": "EUR",
            "date_received": datetime.fromtimestamp(sent.time, UTC).strftime("%Y-%m-%dT%H:%M:%S+0000"),
        }


def _answer(parts):
    return web.json_response({"message-count": str(len(parts)), "messages": parts})
