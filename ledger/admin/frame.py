"""What surrounds every page: the navigation, the banners, and what the user may do."""

from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, QueryDict
from django.urls import reverse

from ledger.actions.users import Role, has_role, role_of
from ledger.admin.pages import bounded_count
from ledger.jobs import periodic
from ledger.models import Agent, Installation, Message, PossibleOptOut
from ledger.states import NEEDS_REVIEW, State

LARGEST_BADGE = 999


class NavLink(NamedTuple):
    title: str
    icon: str
    page: str
    role: Role = Role.SUPPORT
    query: str = ""

    @property
    def link(self) -> str:
        return reverse(f"admin:{self.page}", query=QueryDict(self.query))


NAVIGATION = {
    "": [
        NavLink("Home", "home", "index"),
        NavLink("Approvals", "inbox", "inbox"),
        NavLink("Review", "rule", "queues"),
        NavLink("Possible opt-outs", "front_hand", "possible_opt_outs"),
        NavLink("Alerts", "notifications", "ledger_alert_changelist"),
    ],
    "Look up": [
        NavLink("Messages", "sms", "ledger_message_changelist"),
        NavLink("Scheduled", "schedule_send", "ledger_message_changelist", query="scheduled=later"),
        NavLink("Runs", "route", "ledger_run_changelist"),
        NavLink("Opt-outs", "block", "ledger_optout_changelist"),
        NavLink("Replies", "reply", "ledger_reply_changelist"),
        NavLink("Devices", "smartphone", "ledger_device_changelist"),
        NavLink("Provider calls", "swap_horiz", "ledger_attempt_changelist"),
    ],
    "Money": [
        NavLink("Spend", "payments", "spend"),
        NavLink("Reconciliation", "balance", "ledger_reconciliation_changelist"),
    ],
    "Manage": [
        NavLink("Agents", "smart_toy", "ledger_agent_changelist"),
        NavLink("Templates", "description", "ledger_template_changelist"),
        NavLink("Users", "group", "auth_user_changelist", Role.OPERATOR),
        NavLink("Audit log", "history", "ledger_event_changelist"),
    ],
}


def context(request: HttpRequest) -> dict[str, Any]:
    role = role_of(request.user)
    if not role:
        return {}
    return {
        "role": role,
        "currency": settings.SMSGUARD_CURRENCY,
        "may_approve": has_role(request.user, Role.APPROVER),
        "may_operate": has_role(request.user, Role.OPERATOR),
        "navigation": _navigation(request),
        "everything_paused_at": Installation.objects.values_list("paused_at", flat=True).first(),
        "paused_agents": Agent.objects.filter(paused_at__isnull=False).order_by("name"),
        "workers": list(periodic.live_workers()),
    }


def _navigation(request: HttpRequest) -> dict[str, list[dict[str, Any]]]:
    badges = {
        "inbox": held_badge(),
        "queues": _badge(state__in=sorted(NEEDS_REVIEW), reviewed_at=None),
        "possible_opt_outs": bounded_count(PossibleOptOut.objects.all(), LARGEST_BADGE),
    }
    links = {entry: entry.link for entries in NAVIGATION.values() for entry in entries}
    # One entry's address can begin with another's, and then the longer one is where the reader is.
    around = [entry for entry, link in links.items() if request.get_full_path().startswith(link)]
    here = max(around, key=lambda entry: len(links[entry]), default=None)
    if here and here.page == "index" and request.path != links[here]:
        here = None
    return {
        group: [
            {"entry": entry, "link": links[entry], "here": entry == here, "badge": badges.get(entry.page)}
            for entry in entries
            if has_role(request.user, entry.role)
        ]
        for group, entries in NAVIGATION.items()
    }


def held_badge() -> str:
    return _badge(state=State.HELD)


def _badge(**conditions: Any) -> str:
    return bounded_count(Message.objects.filter(**conditions).values("state"), LARGEST_BADGE)
