"""Twilio's wire protocol. Its callbacks are signed by the official package."""

import secrets
from datetime import datetime
from email.utils import formatdate
from urllib.parse import urlencode

from aiohttp import web
from twilio.request_validator import RequestValidator

from ledger.providers.http import FORM
from ledger.values.segments import measure
from tests.fakes.script import Call
from tests.fakes.webhooks import Callback, CallingFake

STATUSES = {20003: 401, 20005: 403, 20404: 404, 20429: 429, 20500: 500, 20503: 503, 30409: 409}
UNSENT = ("accepted", "scheduled", "queued")


class FakeTwilio(CallingFake):
    account_sid = "AC" + "0" * 31 + "1"
    auth_token = "fake-twilio-auth-token"
    sender = "+12025550100"
    login = f"{account_sid}:{auth_token}"
    bad_credentials_code = 20003

    def __init__(self, **options):
        super().__init__(**options)
        self.new_state = "sent"
        self.account_status = "active"
        self.balance = "15.50"
        # Of one segment. A message has no price, and no date to be listed by, while it is queued.
        self.price_micros = 7900
        self.replies = []
        # How the number's webhook is set up in Twilio's console.
        self.method = "POST"

    @property
    def env(self):
        return {
            "TWILIO_ACCOUNT_SID": self.account_sid,
            "TWILIO_AUTH_TOKEN": self.auth_token,
            "TWILIO_FROM": self.sender,
            "TWILIO_BASE_URL": self.url,
        }

    def status_callback(self, sent, state="delivered", error_code=""):
        fields = {"MessageSid": sent.id, "MessageStatus": state, "From": sent.sender, "To": sent.to}
        error = {"ErrorCode": str(error_code)} if error_code else {}
        return self._signed(sent.fields["StatusCallback"], {**fields, **error})

    def status_callbacks(self, sent, state):
        return [self.status_callback(sent, state)] if "StatusCallback" in sent.fields else []

    def reply_callback(self, public_url, phone, text, **fields):
        fields = {"MessageSid": self.new_id(), "From": phone, "To": self.sender, "Body": text, **fields}
        self.replies.append((self.clock(), fields))
        return self._signed(f"{public_url}/webhooks/twilio/inbound", fields)

    def _signed(self, url, fields):
        fields = {"AccountSid": self.account_sid, "ApiVersion": "2010-04-01", **fields}
        if self.method == "GET":
            url = f"{url}{'&' if '?' in url else '?'}{urlencode(fields)}"
            signature = RequestValidator(self.auth_token).compute_signature(url, {})
            return Callback(url, b"", {"X-Twilio-Signature": signature}, "GET")
        signature = RequestValidator(self.auth_token).compute_signature(url, fields)
        return Callback(url, urlencode(fields).encode(), {**FORM, "X-Twilio-Signature": signature})

    def routes(self):
        account = "/2010-04-01/Accounts/{account}"
        return [
            web.post(account + "/Messages.json", self.handle_send),
            web.get(account + "/Messages.json", self.reading(self._list)),
            web.get(account + "/Messages/{sid}.json", self.reading(self._fetch)),
            web.post(account + "/Messages/{sid}.json", self.reading(self._cancel)),
            web.get(account + "/Balance.json", self.reading(self._balance)),
            web.get(account + ".json", self.reading(self._account)),
        ]

    def new_id(self):
        return f"SM{secrets.token_hex(16)}"

    async def read_call(self, request):
        fields = dict(await request.post())
        sender = fields.get("From") or fields.get("MessagingServiceSid", "")
        attempt = fields.get("StatusCallback", "").partition("attempt=")[2]
        return Call(fields["To"], fields["Body"], sender, attempt, fields)

    def success(self, sent):
        resource = self._resource(sent, "queued")
        if "MessagingServiceSid" in sent.fields:
            resource |= {"status": "accepted", "from": None, "num_segments": "0"}
        headers = {"Twilio-Request-Id": f"RQ{secrets.token_hex(16)}"}
        return web.json_response(resource, status=201, headers=headers)

    def refusal(self, code, message):
        status = STATUSES.get(int(code), 400)
        error = {"code": int(code), "message": message or f"Error {code}", "status": status}
        return web.json_response(error, status=status)

    def _resource(self, sent, state):
        segments, has_left = measure(sent.text).segments, state not in UNSENT
        return {
            "sid": sent.id,
            "account_sid": self.account_sid,
            "status": state,
            "direction": "outbound-api",
            "to": sent.to,
            "from": self.sender if "MessagingServiceSid" in sent.fields else sent.sender,
            "body": sent.text,
            "num_segments": str(segments),
            "price": f"-{segments * self.price_micros / 1e6:.5f}" if has_left else None,
            "price_unit": "USD",
            "error_code": int(sent.error_code) if sent.error_code else None,
            "date_created": _date(sent.time),
            "date_sent": _date(sent.time) if has_left else None,
        }

    async def _fetch(self, request):
        sent = self.by_id.get(request.match_info["sid"])
        return web.json_response(self._resource(sent, sent.state)) if sent else self.refusal(20404, "")

    async def _cancel(self, request):
        if sent := self.by_id.get(request.match_info["sid"]):
            if sent.state not in UNSENT or (await request.post())["Status"] != "canceled":
                return self.refusal(30409, "Message is not in a cancelable state")
            sent.state = "canceled"
        return await self._fetch(request)

    async def _list(self, request):
        wanted = [sent for sent in self.accepted if request.query.get("To", sent.to) == sent.to]
        dated = [(sent.time, self._resource(sent, sent.state)) for sent in wanted]
        dated += [(at, _received(at, fields)) for at, fields in self.replies]
        dated.sort(key=lambda pair: -pair[0])
        rows = [row for at, row in dated if _matches(at, row, request.query)]
        page, link = self.page_of(rows, request, "PageToken", int(request.query.get("PageSize", 50)))
        return web.json_response({"messages": page, "next_page_uri": link, "uri": request.path_qs})

    async def _balance(self, request):
        return web.json_response({"balance": self.balance, "currency": "USD"})

    async def _account(self, request):
        return web.json_response({"sid": self.account_sid, "status": self.account_status})


def _date(seconds):
    return formatdate(seconds).replace("-0000", "+0000")


def _received(at, fields):
    row = {"sid": fields["MessageSid"], "to": fields["To"], "from": fields["From"], "body": fields["Body"]}
    return {
        **row,
        "status": "received",
        "direction": "inbound",
        "date_created": _date(at),
        "date_sent": _date(at),
    }


def _matches(at, row, query):
    after, before = (
        datetime.fromisoformat(query[name]).timestamp() if name in query else None
        for name in ("DateSent>", "DateSent<")
    )
    in_period = after is None or (row["date_sent"] and after <= at <= (before or at))
    return in_period and query.get("To", row["to"]) == row["to"]
