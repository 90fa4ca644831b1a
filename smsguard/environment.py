"""Reads settings from the environment, and refuses a bad one by name."""

import math
import os
import re
import secrets
import warnings
from decimal import Decimal
from pathlib import Path
from typing import Any

import environ
import phonenumbers
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from ledger.values.web_address import is_web_address
from smsguard import database_settings
from smsguard.database_settings import POSTGRESQL, SQLITE

LARGEST_NUMBER = 2_000_000_000
_ON = ("1", "on", "true", "yes")
_OFF = ("0", "off", "false", "no")


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def names(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def switch(name: str, default: bool) -> bool:
    value = text(name, str(default)).lower()
    if value not in (*_ON, *_OFF):
        raise ImproperlyConfigured(f"{name} must be on or off (or 1 or 0); it is {text(name)!r}.")
    return value in _ON


def seconds(name: str, default: float) -> float:
    return _number(name, default, 0.001, "a positive number of seconds, such as 10 or 0.5")


def seconds_or_zero(name: str, default: float) -> float:
    return _number(name, default, 0, "a number of seconds, such as 900 or 0")


def count(name: str, default: int, *, least: int = 0) -> int:
    value = _number(name, default, least, f"a whole number, {least} or more")
    if value != int(value):
        raise ImproperlyConfigured(f"{name} must be a whole number; it is {text(name)!r}.")
    return int(value)


def money(name: str, default: str = "0") -> Decimal:
    _number(name, 0, 0, "an amount of money with no currency sign, such as 25 or 0.50")
    return Decimal(text(name, default))


def currency(name: str) -> str:
    value = text(name, "USD").upper()
    if not re.fullmatch("[A-Z]{3}", value):
        raise ImproperlyConfigured(f"{name} must be a three-letter currency such as USD or EUR; it is {value!r}.")
    return value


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
    if value and not is_web_address(value):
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
    variable = database_variable()
    if text(variable):
        config = parse_database_url(text(variable), variable)
    else:
        config = {"ENGINE": SQLITE, "NAME": str(folder / "smsguard.sqlite3")}
    if config["ENGINE"] == SQLITE:
        _create_privately(Path(config["NAME"]))
    return database_settings.complete(config)


def database_variable() -> str:
    """Name the variable that chooses the database."""
    return "SMSGUARD_DATABASE_URL" if text("SMSGUARD_DATABASE_URL") else "DATABASE_URL"


def parse_database_url(given: str, name: str) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(action="ignore"):
            config: dict[str, Any] = environ.Env.db_url_config(given)
    except ValueError:
        config = {}
    if config.get("ENGINE") not in (SQLITE, POSTGRESQL) or config.get("NAME", "") in ("", ":memory:"):
        # The value is not repeated, because it may hold a password.
        raise ImproperlyConfigured(
            f"{name} must look like postgres://user:password@host:5432/name or sqlite:////path/to/file."
        )
    return config


def _create_privately(path: Path) -> None:
    # Never opened once it exists: closing any handle on the file would drop this process's SQLite locks.
    if path.exists():
        return
    try:
        path.touch(mode=0o600)
    except OSError as error:
        raise ImproperlyConfigured(f"cannot create {path} (check {database_variable()}): {error.strerror}.") from None


def mailer(name: str) -> dict[str, Any]:
    """Read a mail server's URL as an entry of Django's MAILERS."""
    try:
        parts = environ.Env.email_url_config(text(name, "smtp://localhost"))
    except ImproperlyConfigured, ValueError:
        raise ImproperlyConfigured(f"{name} must look like smtp+tls://user:password@host:587.") from None
    smtp = {
        "host": parts["EMAIL_HOST"] or "localhost",
        # Zero leaves the choice to smtplib.
        "port": parts["EMAIL_PORT"] or 0,
        "username": parts["EMAIL_HOST_USER"],
        "password": parts["EMAIL_HOST_PASSWORD"],
        "use_tls": parts.get("EMAIL_USE_TLS"),
        "use_ssl": parts.get("EMAIL_USE_SSL"),
        "timeout": 10,
    }
    backend = parts["EMAIL_BACKEND"]
    options = {"smtp": smtp, "filebased": {"file_path": parts["EMAIL_FILE_PATH"]}}
    return {"BACKEND": backend, "OPTIONS": options.get(backend.split(".")[-2], {})}
