"""The pages that belong to no one list."""

from django.contrib import admin
from django.urls import URLPattern

from ledger.actions.users import Role
from ledger.admin import home, inbox, logins, pausing, queues, recipients, spend
from ledger.admin.pages import route


def routes() -> list[URLPattern]:
    return [
        route("", home.home, "index"),
        route("pause/", pausing.pause, "pause", Role.OPERATOR),
        route("resume/", pausing.resume, "resume", Role.OPERATOR),
        route("inbox/", inbox.inbox, "inbox"),
        route("inbox/decide/", inbox.decide, "decide", Role.APPROVER),
        route("review/", queues.queues, "queues"),
        route("spend/", spend.spend, "spend"),
        route("recipient/", recipients.recipient, "recipient"),
        route("recipient/erase/", recipients.erase, "erase", Role.OPERATOR),
        *logins.routes(),
    ]


# Unfold's hook. These come before Django's own pages, and so replace those at the same address.
admin.site.extra_urls = routes  # type: ignore[attr-defined]
