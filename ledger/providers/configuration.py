"""Reading a provider's settings. A ValueError names the one that is wrong."""

from collections.abc import Mapping
from pathlib import Path


def setting(env: Mapping[str, str], name: str, default: str = "") -> str:
    return env.get(name, "").strip() or default


def credential(env: Mapping[str, str], name: str) -> str:
    """A required setting that goes into a header or a path. The error never quotes it."""
    value = setting(env, name)
    if not value:
        raise ValueError(f"{name} is not set.")
    if not all("!" <= character <= "~" for character in value):
        raise ValueError(f"{name} holds a space, a line break or a non-ASCII character. Copy it again.")
    return value


def read_key_file(env: Mapping[str, str], name: str) -> bytes:
    """The file that a setting names. Errors never quote the setting: people paste the key itself there."""
    if not (path := setting(env, name)):
        raise ValueError(f"{name} is not set.")
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise ValueError(f"{name} must be the path of a readable file: {error.strerror}.") from None
