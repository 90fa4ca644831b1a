"""Everything about one person: their consent, their devices and the conversation."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse

from ledger.admin import erasing, pages
from ledger.models import Device, Reply
from ledger.recipients import consent, search
from ledger.reports import threads
from ledger.states import Channel
from ledger.values import phones

SHOWN = 50


class Who(forms.Form):
    channel = forms.ChoiceField(choices=Channel.choices)
    to = forms.CharField(max_length=200)


def _who(request: HttpRequest) -> tuple[str, str]:
    form = Who(request.GET)
    if not form.is_valid():
        raise Http404
    channel, to = form.cleaned_data["channel"], form.cleaned_data["to"]
    try:
        return channel, phones.identify(to, settings.SMSGUARD_DEFAULT_REGION) if channel == Channel.SMS else to
    except phones.BadNumber:
        raise Http404 from None


def recipient(request: HttpRequest) -> HttpResponse:
    sender = request.GET.get("to", "")
    if request.GET.get("channel") == Channel.SMS and _is_short_code(sender):
        thread = threads.merge([], threads.latest_replies([sender], SHOWN), SHOWN)
        return pages.render(request, "console/recipient.html", sender, short_code=True, thread=thread)
    channel, to = _who(request)
    known: dict[str, Any]
    if channel == Channel.SMS:
        replies = threads.latest_replies(phones.spellings(to), SHOWN)
        known = consent.overview(to) | {"region": phones.region_of(to)}
    else:
        replies = []
        devices = Device.objects.filter(user_id=to).select_related("agent").order_by("-registered_at")
        known = {"devices": devices[:SHOWN]}
    newest = pages.newest(search.to_recipient(channel, to), SHOWN)
    thread = threads.merge(newest["messages"], replies, SHOWN)
    return pages.render(
        request, "console/recipient.html", to, channel=channel, to=to, newest=newest, thread=thread, **known
    )


def _is_short_code(sender: str) -> bool:
    """Say whether replies have come from this sender, and it is no phone number."""
    if not Who({"channel": Channel.SMS, "to": sender}).is_valid():
        return False
    try:
        is_number = phones.identify(sender) == sender
    except phones.BadNumber:
        is_number = False
    return not is_number and Reply.objects.filter(number=sender).exists()


def erase(request: HttpRequest) -> HttpResponse:
    return erasing.erase(request, *_who(request))
