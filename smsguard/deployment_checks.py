"""What a production server lacks, for `smsguard check --deploy`. A warning needs mending; a note is advice."""

from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.models import User
from django.core.checks import CheckMessage, Info
from django.core.checks import Warning as Lack
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from ledger.actions import second_factor, users
from ledger.models import Agent
from ledger.providers import registry
from ledger.values.plurals import counted
from smsguard import startup


def production() -> list[CheckMessage]:
    found = list(_installation())
    if startup.is_up_to_date():
        return [*found, *_agents(), *_logins()]
    advice = "Run `smsguard migrate`, then check again."
    return [
        *found,
        Info("The database is not up to date, so agents and users were not checked.", advice, id="smsguard.I101"),
    ]


def _installation() -> Iterator[CheckMessage]:
    if not (settings.SMSGUARD_ALERT_WEBHOOK or settings.SMSGUARD_ALERT_EMAILS):
        yield Lack(
            "There is no alert channel, so nobody hears of a held message, an outage or a gap in the bill.",
            hint="Set SMSGUARD_ALERT_WEBHOOK, or SMSGUARD_ALERT_EMAILS and EMAIL_URL.",
            id="smsguard.W101",
        )
    if settings.SMSGUARD_ALERT_EMAILS:
        yield from _mail_server("SMSGUARD_ALERT_EMAILS")
    if not settings.SMSGUARD_PUBLIC_URL.startswith("https://"):
        yield Lack(
            "The server has no https address, for logins, links in alerts and providers' webhooks.",
            hint="Set SMSGUARD_PUBLIC_URL. That also mends Django's warnings about HSTS, SSL and secure cookies.",
            id="smsguard.W103",
        )
    if connection.vendor == "sqlite":
        yield Info(
            "The ledger is one SQLite file, so it lives and dies with this machine.",
            hint="Run `smsguard backup` often, or `smsguard move` it to PostgreSQL.",
            id="smsguard.I102",
        )


def _mail_server(needed_by: str) -> Iterator[CheckMessage]:
    if not settings.SMSGUARD_HAS_MAIL_SERVER:
        yield Lack("Alerts go by email, but no mail server is set.", "Set EMAIL_URL.", needed_by, "smsguard.W102")


def _agents() -> Iterator[CheckMessage]:
    live = Agent.objects.filter(sandbox=False).order_by("name")
    for agent in live:
        label = f"agent {agent.name}"
        if not agent.allowed_countries:
            yield Lack(
                "This live agent has no list of countries, so it can text any, at any price.",
                hint="Set its countries on its page, or allowed_countries with `smsguard config apply`.",
                obj=label,
                id="smsguard.W104",
            )
        if agent.providers and not _is_any_configured(agent.providers):
            yield Lack(
                "None of this agent's providers is configured, so it cannot send a text.",
                hint=f"Configure {' or '.join(agent.providers)}, or change the agent's providers.",
                obj=label,
                id="smsguard.W105",
            )
        if agent.alert_emails:
            yield from _mail_server(label)
    unlimited = live.filter(daily_spend=None).count()
    if unlimited and settings.SMSGUARD_DAILY_SPEND is None:
        yield Info(
            f"No daily limit on spend applies to {counted(unlimited, 'live agent')}.",
            hint="Set SMSGUARD_DAILY_SPEND, or a spend per day on each agent's page.",
            id="smsguard.I103",
        )


def _is_any_configured(names: list[str]) -> bool:
    try:
        return any(provider.name in names for provider in registry.for_sms())
    except ImproperlyConfigured:
        # The check of the providers' settings reports that.
        return True


def _logins() -> Iterator[CheckMessage]:
    password_users = [
        user for user in User.objects.all() if users.role_of(user) and not users.uses_single_sign_on(user)
    ]
    exposed = [
        user for user in password_users if not (second_factor.is_set_up(user) or second_factor.is_required(user))
    ]
    if exposed and settings.SMSGUARD_PASSWORD_LOGIN:
        yield Info(
            f"A password alone lets in {counted(len(exposed), 'console user')}.",
            hint="Turn SMSGUARD_REQUIRE_TOTP on, or use single sign-on and turn SMSGUARD_PASSWORD_LOGIN off.",
            id="smsguard.I104",
        )
