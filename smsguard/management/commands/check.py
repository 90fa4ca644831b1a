import logging
import math
from argparse import ArgumentTypeError
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import CommandError, CommandParser, SystemCheckError
from django.core.management.commands import check

from ledger.actions.trial import try_provider
from ledger.errors import LedgerError
from ledger.models import Event
from ledger.providers import registry
from ledger.providers.base import Provider
from ledger.providers.reads import ReceivesWebhooks
from ledger.receipts.trial import Status
from ledger.values import phones
from smsguard import startup
from smsguard.cli import COULD_NOT_RUN


class Command(check.Command):
    help = (
        "Checks the settings, and asks each provider what would stop a first send. "
        "It sends nothing, unless you give --send-to."
    )
    # Other commands and the test set-up run `check` too, and must not reach a provider.
    asked_by_a_person = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--send-to",
            metavar="NUMBER",
            help="Send one real text to this number through each provider, and follow it to its receipt.",
        )
        parser.add_argument(
            "--wait",
            metavar="SECONDS",
            type=_seconds,
            default=60,
            help="How long --send-to follows each text (default 60).",
        )

    def run_from_argv(self, argv: list[str]) -> None:
        self.asked_by_a_person = True
        super().run_from_argv(argv)

    def handle(self, *app_labels: Any, **options: Any) -> None:
        number = None if options["send_to"] is None else _number(options["send_to"])
        narrowed = app_labels or options["list_tags"] or "providers" not in (options["tags"] or ["providers"])
        asks_providers = number or (self.asked_by_a_person and not narrowed)
        try:
            super().handle(*app_labels, **options)
        except SystemCheckError:
            # One run shows everything that is wrong. Wrong settings are among Django's findings already.
            if asks_providers:
                with suppress(ImproperlyConfigured, CommandError):
                    self._check_providers()
            raise
        if not asks_providers:
            return
        faulty = self._check_providers()
        if number:
            faulty += self._send_through_each(number, options["wait"])
        if faulty:
            raise CommandError(f"Fix the settings or the account of {' and '.join(dict.fromkeys(faulty))}.")

    def _check_providers(self) -> list[str]:
        """Print each provider's problems, and return the labels of those that have any."""
        providers = _require(list(registry.configured().values()))
        with ThreadPoolExecutor(len(providers)) as pool:
            found = list(pool.map(_problems, providers))
        for provider, problems in zip(providers, found, strict=True):
            for line in problems or ["no problem found."]:
                self.stdout.write(f"{provider.label}: {line}")
        return [provider.label for provider, problems in zip(providers, found, strict=True) if problems]

    def _send_through_each(self, number: str, wait: float) -> list[str]:
        """Print how each provider's text fared, and return the labels of those where a step failed."""
        providers = _require(registry.for_sms())
        startup.migrate()
        faulty = []
        for provider in providers:
            self.stdout.write(f"\nTexting {number} through {provider.label}, and waiting up to {wait:g} s.")
            self.stdout.flush()
            # The log's routine lines would bury the report.
            logging.disable(logging.INFO)
            try:
                steps = try_provider(provider, number, wait=wait, by=Event.BY_COMMAND)
            except LedgerError as error:
                raise CommandError(str(error), returncode=COULD_NOT_RUN) from None
            finally:
                logging.disable(logging.NOTSET)
            for step in steps:
                self.stdout.write(f"{provider.label} {step.name}: {step.status}. {step.detail}")
            if any(step.status is Status.FAILED for step in steps):
                faulty.append(provider.label)
        return faulty


def _seconds(typed: str) -> float:
    try:
        seconds = float(typed)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ArgumentTypeError("must be a number of seconds, 0 or more")
    return seconds


def _number(typed: str) -> str:
    try:
        return phones.normalise(typed, settings.SMSGUARD_DEFAULT_REGION)
    except phones.BadNumber as error:
        raise CommandError(f"--send-to: {error}", returncode=COULD_NOT_RUN) from None


def _require(providers: list[Provider]) -> list[Provider]:
    if not providers:
        choices = "; or ".join(" and ".join(adapter.required_settings) for adapter in registry.SMS_ADAPTERS)
        raise CommandError(f"No provider is configured for texts, so only test agents can send them. Set {choices}.")
    return providers


def _problems(provider: Provider) -> list[str]:
    return [*provider.problems(), *_webhook_problems(provider)]


def _webhook_problems(provider: Provider) -> Iterator[str]:
    if not isinstance(provider, ReceivesWebhooks):
        return
    if not settings.SMSGUARD_PUBLIC_URL:
        yield "SMSGUARD_PUBLIC_URL is not set, so receipts must be polled for and replies, STOP included, are not seen."
    if provider.missing_proof:
        yield f"Every webhook would be refused, STOP included. Set {provider.missing_proof}."
