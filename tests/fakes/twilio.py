"""Twilio's wire protocol. Its callbacks are signed by the official package."""

import secrets
from datetime import datetime
from email.utils import formatdate
from urllib.parse import urlencode, urlsplit

from aiohttp import web
from twilio.request_validator import RequestValidator

from ledger.providers.http import FORM, basic_token
from ledger.values.segments import measure
from tests.fakes.script import Call, refuse
from tests.fakes.webhooks import Callback, CallingFake

STATUSES = {20003: 401, 20005: 403, 20404: 404, 20429: 429, 20500: 500, 20503: 503, 30409: 409}
UNSENT = ("accepted", "scheduled", "queued")


class FakeTwilio(CallingFake):
    account_sid = "AC" + "0" * 31 + "1"
    auth_token = "fake-twilio-auth-token"
    sender = "+12025550100"
    login = f"{account_sid}:{auth_token}"
    api_key = "SK" + "0" * 31 + "2"
    api_secret = "fake-twilio-api-secret"
    bad_credentials_code = 20003

    def __init__(self, **options):
        super().__init__(**options)
        self.new_state = "sent"
        self.account_status = "active"
        # A "Trial" account refuses every text of ours.
        self.account_type = "Full"
        # Whether Message Redaction is set up, without which ContentRetention is refused.
        self.can_discard = True
        # Hosts that are refused in a StatusCallback.
        self.unreachable_hosts = {"localhost"}
        # Whether a Messaging Service reaches its recipients by RCS.
        self.rcs = False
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

    def authorised(self, request):
        """A Standard API key may do anything but read the account."""
        by_key = request.headers.get("Authorization") == f"Basic {basic_token(self.api_key, self.api_secret)}"
        return super().authorised(request) or (by_key and not request.path.endswith(f"{self.account_sid}.json"))

    def next_behaviour(self, call):
        if urlsplit(call.fields.get("StatusCallback", "")).hostname in self.unreachable_hosts:
            return refuse(21609)
        if "ContentRetention" in call.fields and not self.can_discard:
            return refuse(30029)
        if self.account_type == "Trial":
            return refuse(572006)
        if len(call.text.encode("utf-16-le")) > 2 * 1600:
            return refuse(21617)
        return super().next_behaviour(call)

    def _address(self, sent):
        return f"rcs:{sent.to}" if self.rcs and "MessagingServiceSid" in sent.fields else sent.to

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
            "to": self._address(sent),
            "from": self.sender if "MessagingServiceSid" in sent.fields else sent.sender,
            "body": "" if sent.fields.get("ContentRetention") == "discard" else sent.text,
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
        wanted = [sent for sent in self.accepted if request.query.get("To") in (None, self._address(sent))]
        dated = [(sent.time, self._resource(sent, sent.state)) for sent in wanted]
        dated += [(at, _received(at, fields)) for at, fields in self.replies]
        dated.sort(key=lambda pair: -pair[0])
        rows = [row for at, row in dated if _matches(at, row, request.query)]
        page, link = self.page_of(rows, request, "PageToken", int(request.query.get("PageSize", 50)))
        return web.json_response({"messages": page, "next_page_uri": link, "uri": request.path_qs})

    async def _balance(self, request):
        return web.json_response({"balance": self.balance, "currency": "USD"})

    async def _account(self, request):
        return web.json_response({"sid": self.account_sid, "status": self.account_status, "type": self.account_type})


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
