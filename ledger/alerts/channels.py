"""The ways in which an alert reaches people. Each call is bounded, and its errors name no secret."""

import re
import smtplib
from contextlib import closing
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

import httpx
import orjson
from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from ledger.alerts.trouble import quoted
from ledger.deadlines import within
from ledger.models import Agent, Alert, Notice
from ledger.providers.http import JSON, CallFailed, Http, basic_token
from ledger.values.plurals import counted

TIMEOUT = 10
# Slack refuses a section of more than 3,000 characters.
LONGEST_SECTION = 2900
# Where a chat or mail program would see the start of a mention, an address or a Markdown link.
_LIVE = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=\w\.)(?=[^\W\d])|(?<=\])(?=\()")


class Undelivered(Exception):
    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


@dataclass(frozen=True)
class ChatWebhook:
    """An address that takes Slack's kind of JSON."""

    url: str = field(repr=False)

    def send(self, alerts: list[Alert]) -> None:
        url = httpx.URL(self.url)
        login = {"authorization": f"Basic {basic_token(url.username, url.password)}"} if url.userinfo else {}
        with closing(Http(f"{url.scheme}://{url.netloc.decode()}", timeout=TIMEOUT, headers=JSON | login)) as http:
            try:
                reply = http.request("POST", url.raw_path.decode(), body=orjson.dumps(_payload(alerts)))
            except CallFailed as failure:
                # Some services put the secret in the host's name.
                raise Undelivered(str(failure).replace(url.host, "the webhook")) from None
        if not reply.ok:
            raise Undelivered(f"The webhook answered HTTP {reply.status}.", reply.retry_after)


@dataclass(frozen=True)
class MailingList:
    addresses: tuple[str, ...]
    # Where a reader can take their address off it.
    listed_by: str

    def send(self, alerts: list[Alert]) -> None:
        worded = [_worded(alert) for alert in alerts]
        others = f", and {counted(len(alerts) - 1, 'other alert')}" if len(alerts) > 1 else ""
        message = EmailMessage(
            subject=f"smsguard: {worded[0].headline}{others}",
            body=render_to_string("alerts/email.txt", {"alerts": worded, "listed_by": self.listed_by}),
            to=self.addresses,
            headers={"Auto-Submitted": "auto-generated"},
        )
        try:
            # smtplib's timeout starts again with every byte, so a server that drips would hold a worker for ever.
            within(TIMEOUT, message.send)
        except smtplib.SMTPResponseException as error:
            raise Undelivered(f"The mail server answered {error.smtp_code} ({type(error).__name__}).") from None
        except OSError as error:
            cause = error.strerror or type(error).__name__
            raise Undelivered(f"Could not hand it to the mail server (check EMAIL_URL): {cause}.") from None


Destination = ChatWebhook | MailingList


def destinations(agent: Agent | None) -> dict[str, Destination]:
    """Return where an alert goes, by channel: to the operators, and to its agent's team. Nobody hears it twice."""
    webhook, emails = settings.SMSGUARD_ALERT_WEBHOOK, settings.SMSGUARD_ALERT_EMAILS
    found: dict[str, Destination] = {}
    if webhook:
        found[Notice.Channel.WEBHOOK] = ChatWebhook(webhook)
    if emails:
        found[Notice.Channel.EMAIL] = MailingList(tuple(emails), "SMSGUARD_ALERT_EMAILS")
    if agent is None:
        return found
    if agent.alert_webhook not in ("", webhook):
        found[Notice.Channel.TEAM_WEBHOOK] = ChatWebhook(agent.alert_webhook)
    team = tuple(address for address in agent.alert_emails if address not in emails)
    if team:
        found[Notice.Channel.TEAM_EMAIL] = MailingList(team, "this agent's page in the console")
    return found


class _Worded(NamedTuple):
    headline: str
    detail: str
    link: str
    raised_at: str


def _worded(alert: Alert) -> _Worded:
    headline, detail = (f"Resolved: {alert.title}", "") if alert.resolved_at else (alert.title, alert.detail)
    link = f"{settings.SMSGUARD_PUBLIC_URL}{alert.path}"
    return _Worded(_inert(headline), _inert(detail), link, f"{alert.raised_at:%Y-%m-%d %H:%M}")


def _payload(alerts: list[Alert]) -> dict[str, Any]:
    lines, blocks, facts = [], [], []
    for alert in alerts:
        worded = _worded(alert)
        words = escape(f"{worded.headline}\n{worded.detail}".strip(), quote=False)[:LONGEST_SECTION]
        link = escape(worded.link, quote=False)
        opener = f"<{link}|Open the console>" if settings.SMSGUARD_PUBLIC_URL else f"In the console: {link}"
        lines += [words, opener]
        blocks.append({"type": "section", "text": {"type": "plain_text", "text": words, "emoji": False}})
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": opener}})
        agent = quoted(alert.agent.name) if alert.agent else None
        resolved = alert.resolved_at is not None
        facts.append({"id": alert.id, "kind": alert.kind, "agent": agent, "resolved": resolved, "url": worded.link})
    return {"text": "\n".join(lines), "blocks": blocks, "unfurl_links": False, "alert": facts[0], "alerts": facts}


def _inert(words: str) -> str:
    """Return one line that reads the same, with a zero-width space wherever it could become a link or a mention."""
    return _LIVE.sub("\u200b", " ".join(words.split()))
