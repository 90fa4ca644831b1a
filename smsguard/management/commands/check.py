from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django.core.management.commands import check

from ledger.providers import registry
from ledger.providers.base import Provider
from ledger.providers.reads import ReceivesWebhooks


class Command(check.Command):
    help = "Checks the settings, and asks each provider what would stop a first send. It sends nothing."
    # Other commands and the test set-up run `check` too, and must not reach a provider.
    asked_by_a_person = False

    def run_from_argv(self, argv: list[str]) -> None:
        self.asked_by_a_person = True
        super().run_from_argv(argv)

    def handle(self, *app_labels: Any, **options: Any) -> None:
        super().handle(*app_labels, **options)
        narrowed = app_labels or options["list_tags"] or "providers" not in (options["tags"] or ["providers"])
        if self.asked_by_a_person and not narrowed:
            self._check_providers()

    def _check_providers(self) -> None:
        providers = list(registry.configured().values())
        if not providers:
            choices = "; or ".join(" and ".join(adapter.required_settings) for adapter in registry.SMS_ADAPTERS)
            raise CommandError(f"No provider is configured, so only test agents can send. Set {choices}.")
        with ThreadPoolExecutor(len(providers)) as pool:
            found = list(pool.map(_problems, providers))
        for provider, problems in zip(providers, found, strict=True):
            for line in problems or ["no problem found."]:
                self.stdout.write(f"{provider.label}: {line}")
        if faulty := [provider.label for provider, problems in zip(providers, found, strict=True) if problems]:
            raise CommandError(f"Fix the settings or the account of {' and '.join(faulty)}.")


def _problems(provider: Provider) -> list[str]:
    return [*provider.problems(), *_webhook_problems(provider)]


def _webhook_problems(provider: Provider) -> Iterator[str]:
    if not isinstance(provider, ReceivesWebhooks):
        return
    if not settings.SMSGUARD_PUBLIC_URL:
        yield "SMSGUARD_PUBLIC_URL is not set, so receipts must be polled for and replies, STOP included, are not seen."
    if provider.missing_proof:
        yield f"Every webhook would be refused, STOP included. Set {provider.missing_proof}."
