"""`Authorization: Bearer KEY`. `request.auth` becomes the ApiKey, and `request.user` stands for its agent."""

import time
from typing import ClassVar, NamedTuple

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from ledger.actions import agents
from ledger.core.pool import release_connection
from ledger.models import ApiKey


class AgentUser(NamedTuple):
    """As much of a user as DRF's own permissions and throttles read."""

    pk: int
    is_authenticated: bool = True
    is_staff: bool = False


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AgentUser, ApiKey]:
        key = self.identify(request._request.META.get("HTTP_AUTHORIZATION", ""))
        return AgentUser(key.agent_id), key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"

    def identify(self, header: str) -> ApiKey:
        scheme, _, secret = header.strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise AuthenticationFailed("Send an API key as `Authorization: Bearer KEY`.", "unauthorized")
        key = self.find(secret.strip())
        if key is None:
            raise AuthenticationFailed("This API key is unknown or has been revoked.", "unauthorized")
        return key

    def find(self, secret: str) -> ApiKey | None:
        return agents.find_key(secret)


class SenderAuthentication(KeyAuthentication):
    """Remembers keys, to spare a send its own query. Admission checks the key again, so revoking one acts at once.

    The key and its agent may be `remember_for` seconds old, so a view that uses this should read only their ids.
    """

    remember_for: ClassVar[float] = 60
    _remembered: ClassVar[dict[str, tuple[ApiKey, float]]] = {}

    def find(self, secret: str) -> ApiKey | None:
        digest, now = agents.key_digest(secret), time.monotonic()
        key, read_at = self._remembered.get(digest, (None, 0.0))
        if key and now < read_at + self.remember_for:
            return key
        if key:
            # The callers that arrive during the look-up need not all make it too.
            self._remembered[digest] = (key, now)
        try:
            key = super().find(secret)
        finally:
            release_connection()
        if key:
            self._remembered[digest] = (key, now)
        else:
            self._remembered.pop(digest, None)
        return key

    @classmethod
    def forget(cls, key: ApiKey) -> None:
        cls._remembered.pop(key.digest, None)
