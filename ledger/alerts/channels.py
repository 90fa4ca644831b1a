"""The ways in which an alert reaches people. Each call is bounded, and its errors name no secret."""

import re
import smtplib
from collections.abc import Callable
from contextlib import closing
from html import escape
from typing import Any

import httpx
import orjson
from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from ledger.deadlines import within
from ledger.models import Alert, Notice
from ledger.providers.http import JSON, CallFailed, Http, basic_token

TIMEOUT = 10
# Slack refuses a section of more than 3,000 characters.
LONGEST_SECTION = 2900
# Where a chat or mail program would see the start of a mention, an address or a Markdown link.
_LIVE = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=\w\.)(?=[^\W\d])|(?<=\])(?=\()")


class Undelivered(Exception):
    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def configured() -> dict[str, Callable[[Alert], None]]:
    wanted: dict[str, tuple[object, Callable[[Alert], None]]] = {
        Notice.Channel.WEBHOOK: (settings.SMSGUARD_ALERT_WEBHOOK, post),
        Notice.Channel.EMAIL: (settings.SMSGUARD_ALERT_EMAILS, mail),
    }
    return {name: send for name, (setting, send) in wanted.items() if setting}


def post(alert: Alert) -> None:
    url = httpx.URL(settings.SMSGUARD_ALERT_WEBHOOK)
    login = {"authorization": f"Basic {basic_token(url.username, url.password)}"} if url.userinfo else {}
    with closing(Http(f"{url.scheme}://{url.netloc.decode()}", timeout=TIMEOUT, headers=JSON | login)) as http:
        try:
            reply = http.request("POST", url.raw_path.decode(), body=orjson.dumps(_payload(alert)))
        except CallFailed as failure:
            # Some services put the secret in the host's name.
            raise Undelivered(str(failure).replace(url.host, "the webhook")) from None
    if not reply.ok:
        raise Undelivered(f"The webhook answered HTTP {reply.status}.", reply.retry_after)


def _payload(alert: Alert) -> dict[str, Any]:
    words = escape(f"{_headline(alert)}\n{_detail(alert)}".strip(), quote=False)[:LONGEST_SECTION]
    link = escape(_link(alert), quote=False)
    opener = f"<{link}|Open the console>" if settings.SMSGUARD_PUBLIC_URL else f"In the console: {link}"
    return {
        "text": f"{words}\n{opener}",
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": words, "emoji": False}},
            {"type": "section", "text": {"type": "mrkdwn", "text": opener}},
        ],
        "unfurl_links": False,
        "alert": {"id": alert.id, "kind": alert.kind, "resolved": alert.resolved_at is not None, "url": _link(alert)},
    }


def mail(alert: Alert) -> None:
    context = {"alert": alert, "headline": _headline(alert), "detail": _detail(alert), "link": _link(alert)}
    body = render_to_string("alerts/email.txt", context)
    headers = {"Auto-Submitted": "auto-generated"}
    message = EmailMessage(f"smsguard: {_headline(alert)}", body, to=settings.SMSGUARD_ALERT_EMAILS, headers=headers)
    try:
        # smtplib's timeout starts again with every byte, so a server that drips would hold a worker for ever.
        within(TIMEOUT, message.send)
    except smtplib.SMTPResponseException as error:
        raise Undelivered(f"The mail server answered {error.smtp_code} ({type(error).__name__}).") from None
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise Undelivered(f"Could not hand it to the mail server (check EMAIL_URL): {cause}.") from None


def _headline(alert: Alert) -> str:
    return _inert(f"Resolved: {alert.title}" if alert.resolved_at else alert.title)


def _detail(alert: Alert) -> str:
    return "" if alert.resolved_at else _inert(alert.detail)


def _link(alert: Alert) -> str:
    return f"{settings.SMSGUARD_PUBLIC_URL}{alert.path}"


def _inert(words: str) -> str:
    """One line that reads the same, with a zero-width space wherever it could have become a link or a mention."""
    return _LIVE.sub("\u200b", " ".join(words.split()))
