"""FCM HTTP v1 and Google's OAuth token endpoint. `refuse` takes an FCM error code or a Google status."""

import json
import secrets
from collections import deque

import jwt
from aiohttp import web

from tests.fakes.keys import key_file, pem, rsa_key
from tests.fakes.script import Call, accept
from tests.fakes.server import FakeServer

FCM_ERRORS = {
    "INVALID_ARGUMENT": (400, "INVALID_ARGUMENT"),
    "THIRD_PARTY_AUTH_ERROR": (401, "UNAUTHENTICATED"),
    "APNS_AUTH_ERROR": (401, "UNAUTHENTICATED"),
    "SENDER_ID_MISMATCH": (403, "PERMISSION_DENIED"),
    "UNREGISTERED": (404, "NOT_FOUND"),
    "QUOTA_EXCEEDED": (429, "RESOURCE_EXHAUSTED"),
    "INTERNAL": (500, "INTERNAL"),
    "UNAVAILABLE": (503, "UNAVAILABLE"),
}
GOOGLE_ERRORS = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "NOT_FOUND": 404}
# With INVALID_ARGUMENT, this message blames the token.
BAD_TOKEN = "The registration token is not a valid FCM registration token"


class FakeFcm(FakeServer):
    """A call's `key` is its notification tag, and its `fields` are the message."""

    project = "example-shop"
    account = "push@example-shop.iam.gserviceaccount.com"
    bad_credentials_code = "UNAUTHENTICATED"

    def __init__(self, **options):
        super().__init__(**options)
        # The access tokens in force, and behaviours for the next requests for one.
        self.access_tokens = []
        self.token_script = deque()
        self.token_life = 3599

    @property
    def env(self):
        return {"FCM_SERVICE_ACCOUNT_FILE": self.account_file(), "FCM_BASE_URL": self.url}

    def account_file(self, **changes):
        info = {
            "type": "service_account",
            "project_id": self.project,
            "private_key_id": "1",
            "private_key": pem(rsa_key()),
            "client_email": self.account,
            "token_uri": f"{self.url}/token",
        }
        return key_file(json.dumps({**info, **changes}))

    def routes(self):
        return [
            web.post("/token", self._token),
            web.post(f"/v1/projects/{self.project}/messages:send", self._send),
        ]

    async def _token(self, request):
        form = await request.post()
        behaviour = self._down or (self.token_script.popleft() if self.token_script else accept())
        response = self._grant(form) if behaviour.accepted else self._scripted_response(behaviour)
        return await self._perform(request, behaviour, response)

    def _grant(self, form):
        if not self._is_signed_by_the_account(form):
            error = {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
            return web.json_response(error, status=400)
        self.access_tokens.append(token := f"ya29.{secrets.token_urlsafe(24)}")
        return web.json_response({"access_token": token, "expires_in": self.token_life, "token_type": "Bearer"})

    def _is_signed_by_the_account(self, form):
        try:
            claims = jwt.decode(
                form["assertion"],
                jwt.Key.load(rsa_key().public_key(), "RS256"),
                ["RS256"],
                issuer=self.account,
                audience="https://oauth2.googleapis.com/token",
            )
        except jwt.InvalidTokenError:
            return False
        return (form["grant_type"], claims["scope"]) == (
            "urn:ietf:params:oauth:grant-type:jwt-bearer",
            "https://www.googleapis.com/auth/firebase.messaging",
        )

    async def _send(self, request):
        dry_run = (await request.json()).get("validate_only")
        return await (self.reading(self._dry_run) if dry_run else self.handle_send)(request)

    async def _dry_run(self, request):
        return web.json_response({"name": f"projects/{self.project}/messages/fake_message_id"})

    def authorised(self, request):
        return request.headers.get("Authorization", "").removeprefix("Bearer ") in self.access_tokens

    def new_id(self):
        return f"projects/{self.project}/messages/0:{secrets.token_hex(12)}"

    async def read_call(self, request):
        message = (await request.json())["message"]
        tag = message["android"]["notification"]["tag"]
        return Call(message.get("fid") or message["token"], message["notification"]["body"], "", tag, message)

    def success(self, sent):
        return web.json_response({"name": sent.id})

    def refusal(self, code, message):
        status, name = FCM_ERRORS.get(code) or (GOOGLE_ERRORS[code], code)
        error = {"code": status, "status": name, "message": message or name.replace("_", " ").capitalize()}
        if code in FCM_ERRORS:
            error["details"] = [{"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code}]
        return web.json_response({"error": error}, status=status)
