"""Apple Push Notification service: HTTP/2, a signed provider token, and one request per device."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Self
from urllib.parse import quote

import orjson

from ledger.providers.base import Answer, Context, Outbound, Outcome, TokenVerdict
from ledger.providers.configuration import credential, read_key_file, setting
from ledger.providers.http import JSON, STATUS_OUTCOMES, Http, HttpProvider, Response
from ledger.providers.push import apns_delivery_headers, apns_payload
from ledger.providers.values import text

# Apple wants connections kept open, but a NAT that forgets one in silence would cost an unknown.
IDLE_SECONDS = 120.0
NO_DEVICE = "0" * 64

REASON_OUTCOMES = {
    "IdleTimeout": Outcome.RETRY,
    "BadTopic": Outcome.CONFIG,
    "MissingTopic": Outcome.CONFIG,
    "TopicDisallowed": Outcome.CONFIG,
    # One odd token can cause this, and must not stop every other device.
    "BadPath": Outcome.PERMANENT,
    "MethodNotAllowed": Outcome.PERMANENT,
}
ISOLATED_REASONS = {"TooManyRequests", "IdleTimeout"}
# A wrong environment or topic gives these for good tokens too.
SUSPECT_REASONS = {"BadDeviceToken", "DeviceTokenNotForTopic"}


class Apns(HttpProvider):
    name = "apns"
    label = "APNs"
    required_settings = ("APNS_KEY_FILE", "APNS_KEY_ID", "APNS_TEAM_ID", "APNS_TOPIC")

    def __init__(self, http: Http, provider_token: Callable[[], str]) -> None:
        self.http = http
        self._provider_token = provider_token

    @classmethod
    def configure(cls, context: Context) -> Self:
        from ledger.providers.apns.auth import ProviderTokens  # An SMS-only install never loads the crypto.

        env = context.env
        tokens = ProviderTokens(
            read_key_file(env, "APNS_KEY_FILE"),
            credential(env, "APNS_KEY_ID"),
            credential(env, "APNS_TEAM_ID"),
        )
        http = Http(
            setting(env, "APNS_BASE_URL", "https://api.push.apple.com"),
            setting="APNS_BASE_URL",
            timeout=context.timeout,
            headers={**JSON, "apns-topic": credential(env, "APNS_TOPIC"), "apns-push-type": "alert"},
            http2=True,
            idle_seconds=IDLE_SECONDS,
        )
        return cls(http, tokens.current)

    def post(self, outbound: Outbound) -> Response:
        headers = apns_delivery_headers(outbound.message_id, int(outbound.expires_at.timestamp()))
        body = orjson.dumps(apns_payload(outbound.title, outbound.text))
        return self._notify(outbound.to, body, {**headers, "apns-id": str(outbound.attempt_id)})

    def interpret(self, response: Response, outbound: Outbound) -> Answer:
        if response.status != 200:
            return _refusal(response)
        return Answer(
            Outcome.ACCEPTED,
            message_ids=(response.headers.get("apns-id") or str(outbound.attempt_id),),
            request_id=response.headers.get("apns-unique-id", ""),
        )

    def ping(self) -> None:
        """APNs has no read. It is asked to notify a device that cannot exist, and should blame the device."""
        response = self._notify(NO_DEVICE, b'{"aps":{}}', {})
        refusal = _refusal(response)
        if refusal.token is None:
            raise self.read_error(response, "the state of the service", refusal.code)

    def _notify(self, token: str, body: bytes, headers: dict[str, str]) -> Response:
        # Dots are escaped too, or a token of ".." would climb out of its segment.
        segment = quote(token, safe="", errors="replace").replace(".", "%2E")
        headers = {**headers, "authorization": f"bearer {self._provider_token()}"}
        return self.http.request("POST", f"/3/device/{segment}", body=body, headers=headers)


def _refusal(response: Response) -> Answer:
    error = response.json()
    reason = text(error.get("reason"))
    code = reason or f"http_{response.status}"
    if response.status == 410:
        since = _from_milliseconds(text(error.get("timestamp")))
        return Answer(Outcome.PERMANENT, code, token=TokenVerdict.DEAD, token_dead_since=since)
    # Apple allows another try after a 5xx, but does not say that it took nothing. So that stays unknown.
    outcome = STATUS_OUTCOMES.get(response.status, Outcome.UNKNOWN)
    return Answer(
        REASON_OUTCOMES.get(reason, outcome) if response.status < 500 else outcome,
        code,
        retry_after=response.retry_after,
        isolated=reason in ISOLATED_REASONS,
        token=TokenVerdict.SUSPECT if reason in SUSPECT_REASONS else None,
    )


def _from_milliseconds(timestamp: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(float(timestamp) / 1000, UTC)
    except ValueError, OverflowError, OSError:
        return None
