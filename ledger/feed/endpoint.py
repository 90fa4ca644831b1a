"""Posts one event to a webhook's address, signed as Standard Webhooks specifies."""

import hmac
import secrets
import time
from base64 import b64decode, b64encode
from functools import cached_property
from typing import NamedTuple

import httpx
import orjson

from ledger.feed.events import Json
from ledger.providers.http import JSON, CallFailed, Http, basic_token

TIMEOUT = 15
LARGEST_ANSWER = 4 * 1024 * 1024
_SECRET_PREFIX = "whsec_"


class Failure(NamedTuple):
    cause: str
    retry_after: float = 0


def new_secret() -> str:
    return _SECRET_PREFIX + b64encode(secrets.token_bytes(32)).decode()


class Endpoint:
    """Keeps its connections between posts, and may be used from several threads."""

    def __init__(self, url: str, secret: str) -> None:
        self._url = httpx.URL(url)
        self._key = b64decode(secret.removeprefix(_SECRET_PREFIX))

    def post(self, event: Json) -> Failure | None:
        """Make one request, and follow no redirect. Only a 2xx answer is a success."""
        body, timestamp = orjson.dumps(event), str(int(time.time()))
        signature = hmac.digest(self._key, f"{event['id']}.{timestamp}.".encode() + body, "sha256")
        headers = {
            "webhook-id": event["id"],
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        path = self._url.raw_path.decode()
        try:
            answer = self._http.request("POST", path, body=body, headers=headers, max_bytes=LARGEST_ANSWER)
        # A ValueError says that the environment names a proxy which cannot be used.
        except (CallFailed, ValueError) as error:
            # The cause goes into logs and alerts, and some services put a secret in the host's name.
            return Failure(str(error).replace(self._url.host, "the webhook"))
        if answer.ok:
            return None
        advice = " Redirects are not followed, so set the final address." if 300 <= answer.status < 400 else ""
        return Failure(f"The webhook answered HTTP {answer.status}.{advice}", answer.retry_after or 0)

    def close(self) -> None:
        if "_http" in vars(self):
            self._http.close()

    @cached_property
    def _http(self) -> Http:
        url = self._url
        login = {"authorization": f"Basic {basic_token(url.username, url.password)}"} if url.userinfo else {}
        return Http(f"{url.scheme}://{url.netloc.decode()}", timeout=TIMEOUT, headers=JSON | login)
