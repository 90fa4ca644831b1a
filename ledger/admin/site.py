"""The pages that belong to no one list, and none of other apps' stock pages."""

from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group
from django.urls import URLPattern

from ledger.actions.users import Role
from ledger.admin import home, inbox, pausing, queues, recipients, spend, users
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
        route("password_change/", users.change_own_password, "password_change"),
    ]


# Unfold's hook. These come before Django's own pages, and so replace those at the same address.
admin.site.extra_urls = routes  # type: ignore[attr-defined]
admin.site.unregister([Group, *filter(admin.site.is_registered, apps.get_app_config("django_q").get_models())])
