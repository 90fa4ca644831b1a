"""How the console shows texts, times, money and states. Lists' columns call these too."""

import unicodedata
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import regex
from django import template
from django.contrib.admin.templatetags.admin_list import result_headers, results
from django.contrib.admin.utils import display_for_field
from django.db.models import Model
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe

from ledger.models import Device, Event, Message
from ledger.providers import reasons, registry
from ledger.states import Hold, State
from ledger.values.money import as_decimal

register = template.Library()

_PICTURE = r"\p{Extended_Pictographic}(?:\ufe0f|\p{Emoji_Modifier})?"
# Joiners and selectors inside an emoji are part of what the recipient sees, so they are skipped.
_HIDDEN = regex.compile(
    rf"(?:{_PICTURE}(?:\u200d{_PICTURE})*|[0-9#*]\ufe0f\u20e3)(*SKIP)(*FAIL)"
    r"|(?![ \n]|\r\n)[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]"
)
_TONES = {
    State.HELD: "warn",
    State.QUEUED: "info",
    State.SENDING: "info",
    State.ACCEPTED: "good",
    State.DELIVERED: "good",
    State.UNKNOWN: "warn",
    State.UNDELIVERED: "bad",
    State.DEAD: "bad",
    State.REJECTED: "bad",
}
_ACTORS = {
    Event.BY_AGENT: "the agent",
    Event.BY_SMSGUARD: "smsguard",
    Event.BY_PROVIDER: "the provider",
    Event.BY_COMMAND: "the command line",
}
_UNITS = (("d", 86_400, 2), ("h", 3600, 2), ("min", 60, 1))


@register.filter
def reveal(text: object) -> SafeString:
    """Escape outside text, and put a label in place of each invisible or direction-changing character."""
    return mark_safe(_HIDDEN.sub(_label, escape(str(text))))


def _label(match: regex.Match[str]) -> str:
    name = unicodedata.name(match[0], "control character").lower()
    return format_html('<mark class="sg-hidden" title="{}">U+{}</mark>', name, f"{ord(match[0]):04X}")


@register.filter
def has_hidden(text: str) -> bool:
    return bool(_HIDDEN.search(text))


@register.filter
def start(text: str, length: int = 90) -> SafeString:
    return reveal(text if len(text) <= length else f"{text[:length]}…")


@register.filter
def excerpt(message: Message, length: int = 90) -> SafeString:
    """Show the start of a message's words, or why they are not shown."""
    if message.sensitive:
        return format_html("<i>{}</i>", "Sensitive text")
    if not message.text:
        return format_html("<i>{}</i>", "Text removed" if message.redacted_at else "No text yet")
    return start(f"{message.title}: {message.text}" if message.title else message.text, length)


@register.filter
def moment(at: datetime | None) -> str:
    """Show a time in the reader's zone, with UTC on hover."""
    return _time(at, _in_full(timezone.localtime(at))) if at else "–"


@register.filter
def ago(at: datetime | None) -> str:
    """Show a time as "5 min ago" or "in 3 h", with the exact time on hover."""
    if at is None:
        return "–"
    seconds = (timezone.now() - at).total_seconds()
    spans = [f"{round(abs(seconds) / size)} {unit}" for unit, size, least in _UNITS if abs(seconds) >= size * least]
    if seconds >= 0:
        return _time(at, f"{spans[0]} ago" if spans else "just now")
    return _time(at, f"in {spans[0]}" if spans else "in under a minute")


@register.filter
def is_past(at: datetime) -> bool:
    return at <= timezone.now()


def _time(at: datetime, words: str) -> str:
    exact = dict.fromkeys([_in_full(timezone.localtime(at)), _in_full(at.astimezone(UTC))])
    return format_html('<time datetime="{}" title="{}">{}</time>', at.isoformat(), " = ".join(exact), words)


def _in_full(at: datetime) -> str:
    return f"{at.day} {at:%b %Y, %H:%M:%S %Z}"


@register.filter
def money(micros: int | None, currency: str) -> str:
    """Show an exact amount, without trailing zeros past the cents."""
    if micros is None:
        return "not yet priced"
    whole, fraction = millionths(micros).split(".")
    return f"{whole}.{fraction.rstrip('0'):0<2} {currency}".strip()


@register.filter
def millionths(micros: int) -> str:
    """Show an amount with all six decimals, so that a column lines up."""
    return f"{Decimal(as_decimal(micros)):,}"


@register.filter
def rounded_money(micros: int, currency: str) -> str:
    """Show an amount to the cent, unless that would hide most of it."""
    return money(round(micros, -4) if micros >= 1_000_000 else micros, currency)


@register.simple_tag
def badge(text: object, tone: str = "") -> SafeString:
    """`tone` is good, warn, bad, info or nothing."""
    return format_html('<span class="sg-badge {}">{}</span>', tone, text)


@register.filter
def state_tone(state: str) -> str:
    return _TONES.get(State(state), "")


@register.filter
def state_badge(state: str) -> SafeString:
    return badge(State(state).label, state_tone(state))


@register.filter
def device_badge(device: Device) -> SafeString:
    return badge(device.get_status_display(), {"live": "good", "suspended": "warn"}.get(device.status, ""))


@register.filter
def hold_label(hold: str) -> str:
    return str(Hold(hold).label)


@register.filter
def words(name: str) -> str:
    """Turn a name from the code, such as `daily_limit`, into words."""
    return name.replace("_", " ")


@register.filter
def pairs(mapping: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """List an outside mapping's items. In a template, `.items` would find a key of that name first."""
    return list(mapping.items())


@register.filter
def actor_name(actor: str) -> str:
    return _ACTORS.get(actor, actor)


@register.filter
def provider_name(name: str) -> str:
    labels = {adapter.name: adapter.label for adapter in registry.SMS_ADAPTERS + registry.PUSH_ADAPTERS}
    return labels.get(name) or name.title() or "The provider"


@register.simple_tag
def failure_reason(provider: str, code: str, state: str) -> reasons.Reason | None:
    """Look up a provider's code in our own words. `state` is the message's, or the attempt's delivery."""
    reason = reasons.lookup(provider, code, undelivered=state == State.UNDELIVERED)
    if reason and reason.passing and state != State.QUEUED:
        # Its next step is to wait for a retry, and none will come.
        return reason._replace(next_step="")
    return reason


@register.filter
def recipient_page(recipient: str, channel: str) -> str:
    return f"{reverse('admin:recipient')}?{urlencode({'channel': channel, 'to': recipient})}"


@register.filter
def recipient_link(recipient: str, channel: str) -> str:
    if not recipient:
        return "erased"
    return format_html('<a class="sg-to" href="{}">{}</a>', recipient_page(recipient, channel), reveal(recipient))


@register.filter
def page_of(row: Model) -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])


@register.filter
def link(row: Model | None) -> str:
    return format_html('<a href="{}">{}</a>', page_of(row), start(str(row), 60)) if row else "–"


@register.simple_tag
def field_values(row: Model, names: Sequence[str] | None) -> list[tuple[str, str]]:
    fields = [field for field in row._meta.fields if not names or field.name in names]
    return [(str(field.verbose_name), _value(row, field)) for field in fields]


def _value(row: Model, field: Any) -> str:
    value = getattr(row, field.name)
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, Model):
        return link(value)
    if isinstance(value, datetime):
        return moment(value)
    return reveal(display_for_field(value, field, "–") or "–")


@register.inclusion_tag("console/parts/table.html")
def table(changelist: Any) -> dict[str, Any]:
    return {"headers": list(result_headers(changelist)), "rows": list(results(changelist))}
