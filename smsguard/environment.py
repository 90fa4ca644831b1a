"""Reads settings from the environment, and refuses a bad one by name."""

import io
import math
import os
import secrets
import warnings
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
import phonenumbers
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import parse_stream
from filelock import FileLock

from smsguard import database_settings
from smsguard.database_settings import POSTGRESQL, SQLITE

LARGEST_NUMBER = 2_000_000_000


def read_env_file() -> None:
    """The environment wins over the file, and a later line over an earlier one."""
    path = Path(text("SMSGUARD_ENV_FILE", ".env"))
    # The default may be missing, or a virtual environment's folder. A file that was named must be read.
    if text("SMSGUARD_ENV_FILE") or path.is_file():
        os.environ.update(dict(_assignments(path)) | os.environ)
        # Our child processes inherit the values, and a pipe can be read only once.
        os.environ["SMSGUARD_ENV_FILE"] = os.devnull


def _assignments(path: Path) -> Iterator[tuple[str, str]]:
    try:
        content = path.read_text("utf-8")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise ImproperlyConfigured(f"cannot read the settings in {path} (SMSGUARD_ENV_FILE): {cause}.") from None
    for name, value, (source, first_line), unreadable in parse_stream(io.StringIO(content)):
        if name and name.isidentifier() and value is not None:
            yield name, value
        elif name or unreadable:
            # Skipping a mistyped DATABASE_URL would start an empty ledger. The line may hold a secret.
            line = first_line + source.removesuffix(source.lstrip()).count("\n")
            raise ImproperlyConfigured(f"line {line} of {path} must look like NAME=value.")


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def names(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def seconds(name: str, default: float) -> float:
    return _number(name, default, 0.001, "a positive number of seconds, such as 10 or 0.5")


def seconds_or_zero(name: str, default: float) -> float:
    return _number(name, default, 0, "a number of seconds, such as 900 or 0")


def count(name: str, default: int, *, least: int = 0) -> int:
    value = _number(name, default, least, f"a whole number, {least} or more")
    if value != int(value):
        raise ImproperlyConfigured(f"{name} must be a whole number; it is {text(name)!r}.")
    return int(value)


def dollars(name: str) -> Decimal | None:
    if not text(name):
        return None
    _number(name, 0, 0, "an amount of US dollars, such as 25 or 0.50")
    return Decimal(text(name))


def _number(name: str, default: float, least: float, expected: str) -> float:
    try:
        value = float(text(name, str(default)))
    except ValueError:
        value = math.nan
    if not least <= value <= LARGEST_NUMBER:
        raise ImproperlyConfigured(f"{name} must be {expected}; it is {text(name)!r}.")
    return value


def url(name: str) -> str:
    value = text(name)
    try:
        parts = urlsplit(value)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if value and not usable:
        raise ImproperlyConfigured(f"{name} must be a whole address that starts with https:// or http://.")
    return value


def region(name: str) -> str | None:
    value = text(name).upper()
    if value and value not in phonenumbers.SUPPORTED_REGIONS:
        raise ImproperlyConfigured(f"{name} must be a two-letter region such as US or GB; it is {value!r}.")
    return value or None


def data_dir() -> Path:
    path = Path(text("SMSGUARD_DATA_DIR") or platformdirs.user_data_dir("smsguard")).expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"cannot create SMSGUARD_DATA_DIR {path}: {error.strerror}.") from None
    return path


def secret_key(folder: Path) -> str:
    if given := text("SMSGUARD_SECRET_KEY"):
        return given
    path = folder / "secret_key"
    try:
        with FileLock(folder / "secret_key.lock"):
            path.touch(mode=0o600)
            if not path.stat().st_size:
                path.write_text(secrets.token_urlsafe(48))
            return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"cannot keep the secret key in {folder}: {error.strerror}.") from None


def database(folder: Path) -> dict[str, Any]:
    config = _database_url() or {"ENGINE": SQLITE, "NAME": str(folder / "smsguard.sqlite3")}
    if config["ENGINE"] == SQLITE:
        _create_privately(Path(config["NAME"]))
    return database_settings.complete(config)


def _database_url() -> dict[str, Any] | None:
    if not (given := text("DATABASE_URL")):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            config: dict[str, Any] = environ.Env.db_url_config(given)
    except ValueError:
        config = {}
    if config.get("ENGINE") not in (SQLITE, POSTGRESQL) or config.get("NAME", "") in ("", ":memory:"):
        # The value is not repeated, because it may hold a password.
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgres://user:password@host:5432/name or sqlite:////path/to/file."
        )
    return config


def _create_privately(path: Path) -> None:
    # Never opened once it exists: closing any handle on the file would drop this process's SQLite locks.
    if path.exists():
        return
    try:
        path.touch(mode=0o600)
    except OSError as error:
        raise ImproperlyConfigured(f"cannot create {path} (check DATABASE_URL): {error.strerror}.") from None


def email(name: str) -> dict[str, Any]:
    if not (given := text(name)):
        return {}
    try:
        config: dict[str, Any] = environ.Env.email_url_config(given)
    except (ImproperlyConfigured, ValueError):
        raise ImproperlyConfigured(f"{name} must look like smtp+tls://user:password@host:587.") from None
    return config
