"""`Authorization: Bearer KEY`. `request.auth` becomes the ApiKey, with its agent."""

import time

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from ledger.actions import agents
from ledger.core.pool import release_connection
from ledger.models import ApiKey

REMEMBER_FOR = 2


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        return None, self.identify(request._request.META.get("HTTP_AUTHORIZATION", ""))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"

    def identify(self, header: str) -> ApiKey:
        scheme, _, secret = header.strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise AuthenticationFailed("Send an API key as `Authorization: Bearer KEY`.", "unauthorized")
        if key := self.find(secret.strip()):
            return key
        raise AuthenticationFailed("This API key is unknown or has been revoked.", "unauthorized")

    def find(self, secret: str) -> ApiKey | None:
        return agents.find_key(secret)


class SenderAuthentication(KeyAuthentication):
    """Spares a send its own query. Admission checks the key again, so revoking one still acts at once."""

    _remembered: dict[str, tuple[ApiKey, float]] = {}

    def find(self, secret: str) -> ApiKey | None:
        digest, now = agents.key_digest(secret), time.monotonic()
        key, until = self._remembered.get(digest, (None, 0.0))
        if key and now < until:
            return key
        if key:
            # The callers that arrive during the look-up need not all make it too.
            self._remembered[digest] = (key, now + REMEMBER_FOR)
        try:
            key = super().find(secret)
        finally:
            release_connection()
        if key:
            self._remembered[digest] = (key, now + REMEMBER_FOR)
        else:
            self._remembered.pop(digest, None)
        return key
