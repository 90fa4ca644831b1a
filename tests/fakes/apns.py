"""APNs's wire protocol over real HTTP/2. `refuse` takes one of Apple's reasons."""

import json
import re
from urllib.parse import unquote
from uuid import UUID, uuid4

import jwt
from aiohttp import web

from tests.fakes.http2 import FakeHttp2Server
from tests.fakes.keys import ec_key, key_file, pem
from tests.fakes.script import Call, refuse

# Any other reason is a 400.
STATUSES = {
    "ExpiredProviderToken": 403,
    "InvalidProviderToken": 403,
    "Forbidden": 403,
    "BadPath": 404,
    "MethodNotAllowed": 405,
    "Unregistered": 410,
    "ExpiredToken": 410,
    "PayloadTooLarge": 413,
    "TooManyRequests": 429,
    "TooManyProviderTokenUpdates": 429,
    "InternalServerError": 500,
    "ServiceUnavailable": 503,
    "Shutdown": 503,
}


class FakeApns(FakeHttp2Server):
    """A call's `key` is its collapse id, and its `fields` are the payload."""

    key_id = "FAKEKEY123"
    team_id = "FAKETEAM45"
    topic = "com.example.shop"
    bad_credentials_code = "InvalidProviderToken"

    @property
    def env(self):
        return {
            "APNS_KEY_FILE": key_file(pem(ec_key())),
            "APNS_KEY_ID": self.key_id,
            "APNS_TEAM_ID": self.team_id,
            "APNS_TOPIC": self.topic,
            "APNS_BASE_URL": self.url,
        }

    async def route(self, stream):
        if not re.fullmatch(r"/3/device/[^/?#]*", stream.path):
            return self.refusal("BadPath", "")
        if stream.path.endswith("/" + "0" * 64):
            return await self.reading(self._no_such_device)(stream)
        return await self.handle_send(stream)

    async def _no_such_device(self, stream):
        return self.refusal(self._fault(stream.headers) or "BadDeviceToken", "")

    def authorised(self, request):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            key = jwt.Key.load(ec_key().public_key(), "ES256")
            jwt.decode(token, key, ["ES256"], issuer=self.team_id, options={"require": ["iat"]})
        except jwt.InvalidTokenError:
            return False
        return (scheme, jwt.get_unverified_header(token).get("kid")) == ("bearer", self.key_id)

    async def read_call(self, request):
        fields = json.loads(request.body)
        token = unquote(request.path.removeprefix("/3/device/"))
        return Call(token, fields["aps"]["alert"]["body"], "", request.headers.get("apns-collapse-id", ""), fields)

    def next_behaviour(self, call):
        fault = self._fault(call.headers)
        return refuse(fault) if fault else super().next_behaviour(call)

    def _fault(self, headers):
        claims = jwt.decode(headers["authorization"].split()[1], options={"verify_signature": False})
        faults = {
            "ExpiredProviderToken": self.clock() - claims["iat"] > 3600,
            "TopicDisallowed": headers.get("apns-topic") != self.topic,
            "InvalidPushType": headers.get("apns-push-type") != "alert",
            "BadCollapseId": len(headers.get("apns-collapse-id", "").encode()) > 64,
            "BadExpirationDate": not headers.get("apns-expiration", "0").isdigit(),
            "PayloadTooLarge": int(headers["content-length"]) > 4096,
        }
        return next((reason for reason, found in faults.items() if found), None)

    def decide(self, call, behaviour):
        self._echoed_id = str(UUID(call.headers.get("apns-id") or str(uuid4())))
        return super().decide(call, behaviour)

    def new_id(self):
        return self._echoed_id

    def success(self, sent):
        return web.Response(headers={"apns-id": sent.id})

    def refusal(self, code, message):
        status = STATUSES.get(code, 400)
        since = {"timestamp": int(self.clock() * 1000)} if status == 410 else {}
        return web.json_response({"reason": code, **since}, status=status)
