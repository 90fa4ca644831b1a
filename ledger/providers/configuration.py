"""Reading a provider's settings. A ValueError names the one that is wrong."""

import ipaddress
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def setting(env: Mapping[str, str], name: str, default: str = "") -> str:
    return env.get(name, "").strip() or default


def credential(env: Mapping[str, str], name: str) -> str:
    """Return a required setting that goes into a header or a path. The error never quotes it."""
    value = setting(env, name)
    if not value:
        raise ValueError(f"{name} is not set.")
    if not all("!" <= character <= "~" for character in value):
        raise ValueError(f"{name} holds a space, a line break or a non-ASCII character. Copy it again.")
    return value


def read_key_file(env: Mapping[str, str], name: str) -> bytes:
    """Read the file that a setting names. Errors never quote the setting: people paste the key itself there."""
    path = setting(env, name)
    if not path:
        raise ValueError(f"{name} is not set.")
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise ValueError(f"{name} must be the path of a readable file: {error.strerror}.") from None


def can_reach(provider_host: str, public_url: str) -> bool:
    """Say whether a provider could post to our address. Only a stand-in on the same host can post to a local one."""
    host = (urlsplit(public_url).hostname or "").rstrip(".")
    if host == provider_host:
        return True
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(LOCAL_SUFFIXES)
