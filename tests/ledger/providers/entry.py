"""What an adapter gives to join the contract suite."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from ledger.providers.base import Context, Outbound

NUMBER = "+12025550123"


@dataclass(frozen=True)
class Entry:
    provider: type
    # Makes a context manager with tests.fakes.script.Scripted's interface, `env` and `outage()`.
    fake: Callable
    # For each outcome that the provider can refuse with, a behaviour that causes it.
    refusals: dict
    # The settings whose values must never appear in an answer.
    secret_settings: tuple = ()
    to: str = NUMBER
    # False where the status alone means acceptance, as at APNs.
    id_in_body: bool = True


def configured(provider, fake, *, timeout=30, public_url="", **env):
    return provider.configure(Context({**fake.env, **env}, timeout, public_url))


def outbound(to=NUMBER, text="Your order has shipped.", *, life=timedelta(hours=1), **fields):
    return Outbound(uuid4(), uuid4(), to, text, datetime.now(UTC) + life, **fields)
