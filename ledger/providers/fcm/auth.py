"""A Google service account's OAuth token. Imported only when FCM is configured."""

import re
import threading
import time
from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace

from google.auth.exceptions import GoogleAuthError
from google.oauth2.service_account import Credentials

from ledger.providers.base import Answer, Outcome
from ledger.providers.http import STATUS_OUTCOMES, CallFailed, Http, Response
from ledger.providers.values import json_object, text

SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
PASSING_ERRORS = {"internal_failure", "server_error", "temporarily_unavailable"}

_FIT_FOR_A_HEADER = re.compile(r"[!-~]+")
_NOT_A_KEY = (
    "FCM_SERVICE_ACCOUNT_FILE must be a service account's JSON key (Firebase console, Project settings, "
    "Service accounts), not google-services.json."
)


class NoAccessToken(CallFailed):
    """Without a token no notification was posted, so this is never an unknown."""

    def __init__(self, cause: str, outcome: Outcome = Outcome.RETRY, retry_after: float | None = None) -> None:
        super().__init__("no_access_token", f"Could not get an access token for FCM: {cause}", unreached=True)
        self._answer = Answer(outcome, self.code, str(self), retry_after=retry_after, unreached=True)

    def answer(self) -> Answer:
        return self._answer


class ServiceAccount:
    def __init__(self, key_file: bytes, timeout: float) -> None:
        info = json_object(key_file)
        self.project = text(info.get("project_id"))
        try:
            self._credentials = Credentials.from_service_account_info(info, scopes=[SCOPE])  # type: ignore[no-untyped-call]
        except ValueError, TypeError, AttributeError:
            raise ValueError(_NOT_A_KEY) from None
        if not self.project:
            raise ValueError(_NOT_A_KEY)
        setting = "The token_uri in FCM_SERVICE_ACCOUNT_FILE"
        self._endpoint = Http(text(info.get("token_uri")), setting=setting, timeout=timeout)
        self._renewing = threading.Lock()

    def access_token(self, deadline: float) -> str:
        """The cached token, or a new one fetched by one thread for all. Raises NoAccessToken."""
        if not self._renewing.acquire(timeout=max(deadline - time.monotonic(), 0)):
            raise NoAccessToken("Google did not answer in time.")
        try:
            if not self._credentials.valid:
                self._renew(deadline)
            return str(self._credentials.token)
        finally:
            self._renewing.release()

    def forget(self, token: str) -> None:
        """Drop a token that FCM refused, unless it has been replaced already."""
        if self._credentials.token == token:
            self._credentials.token = None

    def _renew(self, deadline: float) -> None:
        try:
            self._credentials.refresh(partial(self._exchange, deadline))
        # google-auth trusts the shape of a 200.
        except GoogleAuthError, ValueError, TypeError, OverflowError, RecursionError:
            raise NoAccessToken("Google's answer made no sense.") from None

    def _exchange(
        self, deadline: float, *, method: str, body: bytes, headers: Mapping[str, str], **_: object
    ) -> SimpleNamespace:
        """The transport for google-auth. It raises failures, which the library would sleep on and retry."""
        try:
            response = self._endpoint.request(
                method, "", body=body, headers=headers, timeout=deadline - time.monotonic()
            )
        except CallFailed as failure:
            raise NoAccessToken(str(failure)) from None
        if response.status != 200:
            raise _refusal(response)
        token = response.json().get("access_token")
        if not (isinstance(token, str) and _FIT_FOR_A_HEADER.fullmatch(token)):
            raise NoAccessToken("Google's answer held none.")
        return SimpleNamespace(status=response.status, headers=response.headers, data=response.body)


def _refusal(response: Response) -> NoAccessToken:
    body = response.json()
    error = text(body.get("error"))
    said = f"HTTP {response.status} {error} {text(body.get('error_description'))}".strip()[:300].rstrip(".")
    if STATUS_OUTCOMES.get(response.status) in (Outcome.PERMANENT, Outcome.CONFIG) and error not in PASSING_ERRORS:
        return NoAccessToken(f"{said}. Check FCM_SERVICE_ACCOUNT_FILE and the clock.", Outcome.CONFIG)
    return NoAccessToken(f"{said}.", retry_after=response.retry_after)
