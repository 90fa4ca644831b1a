"""Reads the settings of single sign-on."""

from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from smsguard import environment as env

_ROLES = ("support", "approver", "operator")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def openid(*, required: bool) -> dict[str, Any]:
    """Return an empty mapping where single sign-on is not set up, and refuse half a set-up."""
    client = {
        "issuer": env.url("SMSGUARD_OIDC_ISSUER").removesuffix("/.well-known/openid-configuration"),
        "client_id": env.text("SMSGUARD_OIDC_CLIENT_ID"),
        "client_secret": env.text("SMSGUARD_OIDC_CLIENT_SECRET"),
    }
    groups = {role: _group_names(f"SMSGUARD_OIDC_{role.upper()}_GROUPS") for role in _ROLES}
    if not any(client.values()) and not any(groups.values()):
        if required:
            raise ImproperlyConfigured(
                "with SMSGUARD_PASSWORD_LOGIN off, set SMSGUARD_OIDC_ISSUER for people to log in."
            )
        return {}
    missing = [f"SMSGUARD_OIDC_{name.upper()}" for name, value in client.items() if not value]
    if not any(groups.values()):
        missing.append("a group for some role, such as in SMSGUARD_OIDC_OPERATOR_GROUPS")
    if missing:
        raise ImproperlyConfigured(f"single sign-on also needs {' and '.join(missing)}.")
    issuer = urlsplit(client["issuer"])
    if issuer.scheme != "https" and issuer.hostname not in _LOOPBACK:
        raise ImproperlyConfigured("SMSGUARD_OIDC_ISSUER must start with https://, unless it is on this machine.")
    return client | {
        "groups": groups,
        "groups_claim": env.text("SMSGUARD_OIDC_GROUPS_CLAIM", "groups"),
        "scopes": env.names("SMSGUARD_OIDC_SCOPES"),
    }


def _group_names(variable: str) -> set[str]:
    """Only commas part them, because a group's name may hold spaces."""
    return {name.strip() for name in env.text(variable).split(",")} - {""}
