"""Which providers this installation uses, and in what order."""

import math
from contextlib import suppress
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from ledger.providers.apns import Apns
from ledger.providers.base import Context, Provider
from ledger.providers.fcm import Fcm
from ledger.providers.infrai import Infrai
from ledger.providers.reads import ReadsReceipts
from ledger.providers.sandbox import Sandbox
from ledger.providers.twilio import Twilio
from ledger.providers.vonage import Vonage

SMS_ADAPTERS: tuple[type[Provider], ...] = (Infrai, Twilio, Vonage)
# Named after the platform of the devices that they reach.
PUSH_ADAPTERS: tuple[type[Provider], ...] = (Apns, Fcm)
SANDBOX = Sandbox.name


@cache
def configured() -> dict[str, Provider]:
    """Return every real provider with settings, even one that SMSGUARD_PROVIDERS leaves out of sending."""
    known = [adapter.name for adapter in SMS_ADAPTERS]
    for name in settings.SMSGUARD_PROVIDERS:
        if name not in known:
            raise ImproperlyConfigured(f"SMSGUARD_PROVIDERS names {name!r}; choose from {', '.join(known)}.")
    return {adapter.name: _build(adapter) for adapter in SMS_ADAPTERS + PUSH_ADAPTERS if _wanted(adapter)}


@cache
def sandbox() -> Provider:
    return Sandbox.configure(_context())


@cache
def for_sms() -> list[Provider]:
    names = settings.SMSGUARD_PROVIDERS or [adapter.name for adapter in SMS_ADAPTERS]
    return [configured()[name] for name in dict.fromkeys(names) if name in configured()]


@cache
def for_push() -> list[Provider]:
    return [configured()[adapter.name] for adapter in PUSH_ADAPTERS if adapter.name in configured()]


def get(name: str) -> Provider | None:
    return sandbox() if name == SANDBOX else configured().get(name)


@cache
def send_rate(name: str) -> float | None:
    """Return the most sends a second that the account allows, if an operator has stated it."""
    return _rate(f"{name.upper()}_SEND_RATE", least=0.0001)


def poll_rate(provider: Provider) -> float:
    usual = provider.poll_rate if isinstance(provider, ReadsReceipts) else ReadsReceipts.poll_rate
    return _rate(f"{provider.name.upper()}_POLL_RATE", least=1) or usual


def forget() -> None:
    """Read the settings again on next use."""
    for cached in (configured, sandbox, for_sms, for_push, send_rate):
        cached.cache_clear()


def _rate(setting: str, *, least: float) -> float | None:
    given = settings.SMSGUARD_PROVIDER_SETTINGS.get(setting)
    if not given:
        return None
    with suppress(ValueError):
        if least <= float(given) < math.inf:
            return float(given)
    raise ImproperlyConfigured(f"{setting} must be a positive number a second, {least} at least; it is {given!r}.")


def _context() -> Context:
    return Context(
        env=settings.SMSGUARD_PROVIDER_SETTINGS,
        timeout=settings.SMSGUARD_PROVIDER_TIMEOUT,
        public_url=settings.SMSGUARD_PUBLIC_URL,
    )


def _wanted(adapter: type[Provider]) -> bool:
    given = settings.SMSGUARD_PROVIDER_SETTINGS
    return adapter.name in settings.SMSGUARD_PROVIDERS or any(name in given for name in adapter.required_settings)


def _build(adapter: type[Provider]) -> Provider:
    missing = [name for name in adapter.required_settings if name not in settings.SMSGUARD_PROVIDER_SETTINGS]
    if missing:
        raise ImproperlyConfigured(f"{adapter.label} also needs {' and '.join(missing)}.")
    send_rate(adapter.name)
    try:
        provider = adapter.configure(_context())
    except ValueError as error:
        raise ImproperlyConfigured(str(error)) from None
    poll_rate(provider)
    return provider
