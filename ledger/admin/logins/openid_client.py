"""Talks to the OpenID provider through Authlib: discovery, the code flow with PKCE, and the ID token's checks.

Authlib and requests are imported on first use, so that a server without single sign-on never loads them.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from ledger.actions.identities import Identity
from ledger.errors import NotPossible

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10


def redirect(request: HttpRequest, callback: str, state: str) -> HttpResponse:
    with _provider() as client:
        # Some providers give groups only under this scope, and others refuse a scope that they do not know.
        offered = {"groups"}.intersection(client.load_server_metadata().get("scopes_supported", ()))
        scopes = settings.SMSGUARD_OIDC["scopes"] or ["profile", "email", *offered]
        scope = " ".join(dict.fromkeys(["openid", *scopes]))
        response: HttpResponse = client.authorize_redirect(request, callback, state=state, scope=scope)
    return response


def identity(request: HttpRequest) -> Identity:
    """Exchange the code that the browser brought back for the provider's word on who this is."""
    with _provider() as client:
        token = client.authorize_access_token(request)
        if "id_token" not in token:
            raise NotPossible("The sign-on provider sent no ID token. Check that its client allows OpenID Connect.")
        claims = dict(token["userinfo"])
        if groups_in(claims) is None and "userinfo_endpoint" in client.server_metadata:
            claims = dict(client.userinfo(token=token)) | claims
    name = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    groups = groups_in(claims)
    if groups is None:
        log.warning(
            "The sign-on provider sent no claim named by SMSGUARD_OIDC_GROUPS_CLAIM; it sent %s.", sorted(claims)
        )
    return Identity(claims["iss"], claims["sub"], str(name), groups or [])


def groups_in(claims: Mapping[str, Any]) -> list[str] | None:
    """The claim's name is tried whole, since it may be a URL, and then as a path such as `realm_access.roles`."""
    name = settings.SMSGUARD_OIDC["groups_claim"]
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    if found is None:
        return None
    return [str(group) for group in found] if isinstance(found, list | dict) else [str(found)]


@contextmanager
def _provider() -> Iterator[Any]:
    """Give the client, and turn its failures into a sentence for the login page."""
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError
    from requests import RequestException

    config = settings.SMSGUARD_OIDC
    try:
        yield _client(config["issuer"], config["client_id"], config["client_secret"])
    except RequestException as error:
        log.warning("The sign-on provider gave no usable answer: %s", error)
        raise NotPossible("smsguard got no usable answer from the sign-on provider. Please try again.") from None
    except (AuthlibBaseError, JoseError) as error:
        log.warning("Single sign-on failed: %s", error)
        raise NotPossible(f"Single sign-on failed: {error.error}. The server's log says more.") from None


@cache
def _client(issuer: str, client_id: str, client_secret: str) -> Any:
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "openid",
        client_id=client_id,
        client_secret=client_secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "default_timeout": TIMEOUT_SECONDS},
    )
