"""Firebase Cloud Messaging, HTTP v1: a service account's OAuth token, and one request per device."""

import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import orjson

from ledger.providers.base import Answer, Context, Outbound, Outcome, TokenVerdict
from ledger.providers.configuration import read_key_file, setting
from ledger.providers.http import JSON, STATUS_OUTCOMES, Http, HttpProvider, Response
from ledger.providers.push import fcm_message
from ledger.providers.values import mapping, text

if TYPE_CHECKING:
    from ledger.providers.fcm.auth import ServiceAccount

# Google's waits: never under 10 s, and a minute after a 429 that names none.
SHORTEST_WAIT = 10.0
QUOTA_WAIT = 60.0

CODE_OUTCOMES = {
    "UNREGISTERED": Outcome.PERMANENT,
    # Another project's token, or no Apple credentials at Firebase: other devices may be fine.
    "SENDER_ID_MISMATCH": Outcome.FIXABLE,
    "THIRD_PARTY_AUTH_ERROR": Outcome.FIXABLE,
    "APNS_AUTH_ERROR": Outcome.FIXABLE,
}
# INVALID_ARGUMENT and QUOTA_EXCEEDED each have several causes, told apart only by their words.
NAMES_THE_TOKEN = re.compile(r"registration token|\bmessage\.(token|fid)\b", re.IGNORECASE)
NAMES_THE_DEVICE = re.compile(r"device", re.IGNORECASE)
# A Firebase installation id. A registration token is several times as long.
INSTALLATION_ID = re.compile(r"[A-Za-z0-9_-]{22}")
ACCESS_TOKEN = re.compile(r"\bya29\.\S+|(?<=Bearer )\S+")


@dataclass(frozen=True, slots=True)
class _Error:
    """Google's error body. `code` is FCM's own where it gives one, else the general status."""

    code: str
    message: str
    details: str

    @classmethod
    def of(cls, response: Response) -> Self:
        error = mapping(response.json().get("error"))
        details = error.get("details")
        items = [mapping(item) for item in details] if isinstance(details, list) else []
        codes = (text(item.get("errorCode")) for item in items if text(item.get("@type")).endswith(".FcmError"))
        message = ACCESS_TOKEN.sub("[secret]", text(error.get("message")))
        return cls(next(codes, "") or text(error.get("status")), message, str(items))

    def mentions(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(self.message) or words.search(self.details))

    @property
    def verdict(self) -> TokenVerdict | None:
        if self.code == "UNREGISTERED":
            return TokenVerdict.DEAD
        blames_token = self.code == "INVALID_ARGUMENT" and self.mentions(NAMES_THE_TOKEN)
        return TokenVerdict.SUSPECT if blames_token else None


class Fcm(HttpProvider):
    name = "fcm"
    label = "FCM"
    required_settings = ("FCM_SERVICE_ACCOUNT_FILE",)

    def __init__(self, http: Http, account: ServiceAccount) -> None:
        self.http = http
        self._account = account
        self._path = f"/v1/projects/{quote(account.project, safe=':')}/messages:send"

    @classmethod
    def configure(cls, context: Context) -> Self:
        from ledger.providers.fcm.auth import ServiceAccount  # An SMS-only install never loads google-auth.

        account = ServiceAccount(read_key_file(context.env, "FCM_SERVICE_ACCOUNT_FILE"), context.timeout)
        base_url = setting(context.env, "FCM_BASE_URL", "https://fcm.googleapis.com")
        return cls(Http(base_url, setting="FCM_BASE_URL", timeout=context.timeout, headers=JSON), account)

    def post(self, outbound: Outbound) -> Response:
        expiry = int(outbound.expires_at.timestamp())
        message = fcm_message(
            outbound.title, outbound.text, outbound.message_id, ttl=expiry - int(time.time()), expiry=expiry
        )
        target = "fid" if INSTALLATION_ID.fullmatch(outbound.to) else "token"
        return self._submit({"message": {target: outbound.to, **message}})

    def interpret(self, response: Response, outbound: Outbound) -> Answer:
        if not response.ok:
            return _refusal(response, outbound.to)
        if name := text(response.json().get("name")):
            return Answer(Outcome.ACCEPTED, message_ids=(name,))
        return self.unreadable(response)

    def ping(self) -> None:
        """A dry run, which needs the same permission as a send and delivers nothing."""
        response = self._submit({"validate_only": True, "message": {"topic": "smsguard-check"}})
        if not (response.ok and text(response.json().get("name"))):
            raise self.read_error(response, "the result of a dry run", _Error.of(response).message)

    def _submit(self, request: dict[str, Any]) -> Response:
        """The token and the request share one timeout, since the ledger's lease counts on it."""
        deadline = time.monotonic() + self.http.timeout
        token = self._account.access_token(deadline)
        response = self.http.request(
            "POST",
            self._path,
            body=orjson.dumps(request),
            headers={"authorization": f"Bearer {token}"},
            timeout=deadline - time.monotonic(),
        )
        if response.status == 401 and _Error.of(response).code not in CODE_OUTCOMES:
            self._account.forget(token)
        return response


def _refusal(response: Response, token: str) -> Answer:
    error = _Error.of(response)
    outcome = _outcome(response.status, error.code)
    said = error.message.replace(token, "[token]") if token else error.message
    return Answer(
        outcome,
        error.code or f"http_{response.status}",
        said,
        retry_after=_wait(response) if outcome is Outcome.RETRY else None,
        isolated=response.status == 429 and error.mentions(NAMES_THE_DEVICE),
        token=error.verdict,
    )


def _outcome(status: int, code: str) -> Outcome:
    if status >= 500:
        # Google advises another try, but notifications that it answered so have been delivered.
        return Outcome.UNKNOWN
    return CODE_OUTCOMES.get(code) or STATUS_OUTCOMES.get(status, Outcome.UNKNOWN)


def _wait(response: Response) -> float:
    return max(response.retry_after or QUOTA_WAIT, SHORTEST_WAIT)
