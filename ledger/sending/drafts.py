"""From an agent's request to a message that has not been claimed yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import orjson
from django.conf import settings

from ledger import ids
from ledger.core import content, progress, store
from ledger.core.book import Book
from ledger.errors import Invalid, NoProvider
from ledger.models import Agent, Message, Template
from ledger.providers import registry
from ledger.sending import guards, schedule
from ledger.sending.facts import Facts
from ledger.states import Channel


@dataclass(slots=True, kw_only=True)
class Request:
    """A request whose form has been checked. Without a `run_id`, smsguard opens a run for the recipient."""

    key_id: int
    channel: Channel
    run_id: str | None
    purpose: str
    recipient: str
    step_id: str = ""
    text: str = ""
    title: str = ""
    template: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    sender: str = ""
    platform: str = ""
    device_id: str = ""
    expires_in: float | None = None
    wait: bool = True
    why_again: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    # A time without a zone is local to `time_zone`, which is an IANA name or "recipient".
    send_at: datetime | None = None
    time_zone: str = ""
    replaces: UUID | None = None
    in_reply_to: UUID | None = None
    sensitive: bool = False

    def as_asked(self) -> str:
        if self.template:
            variables = orjson.dumps(self.variables, option=orjson.OPT_SORT_KEYS).decode()
            return f"Template {self.template} with {variables}"
        return f"{self.title}\n{self.text}" if self.title else self.text

    def person(self) -> str:
        return ids.person(self.channel, self.recipient)

    def wording(self) -> int:
        return ids.short_digest(self.as_asked())


class Draft(NamedTuple):
    message: Message
    # Why its template gives no text, if it does not.
    fault: str = ""


def draft(book: Book, request: Request, run_id: UUID, key: str) -> Draft:
    """Build the message. Raises Invalid or NoProvider if this agent cannot send it."""
    _check_against_agent(book.agent, request)
    message = new_message(book, request, run_id, key)
    message.send_at = booked_time(book, request, message)
    if message.send_at:
        schedule.check_range(message.send_at, book.now)
        message.expires_at += max(message.send_at, book.now) - book.now
    if not request.template:
        content.freeze(message, request.title, request.text)
        return Draft(message)
    template = template_named(book, request.template)
    if template is None:
        raise Invalid(
            "template", f"There is no template named {request.template!r}; an operator adds them in the console."
        )
    missing = content.missing_variables(template, request.channel, request.variables)
    if missing:
        raise Invalid("variables", f"The template {template.name!r} also needs: {', '.join(missing)}.")
    if request.channel == Channel.PUSH:
        message.platform = _agreed("platform", request.platform, template.platform)
        message.device_id = _agreed("device_id", request.device_id, template.device_id)
    message.variables = dict(request.variables)
    return Draft(message, content.render(message, template))


def booked_time(book: Book, request: Request, message: Message) -> datetime | None:
    """Return the instant that the request's `send_at` means for the message's recipient."""
    if request.send_at is None:
        return None
    is_local = request.time_zone == schedule.RECIPIENTS_ZONE
    zones = Facts(book.transaction, []).time_zones(message) if is_local else ()
    return schedule.instant(request.send_at, request.time_zone, zones)


def template_named(book: Book, name: str) -> Template | None:
    in_hand = [template for template in book.rows.in_hand(Template).values() if template.name == name]
    return next(iter(in_hand or book.rows.select(Template, "name", [name])), None)


def new_message(book: Book, request: Request, run_id: UUID, key: str) -> Message:
    agent = book.agent
    return store.table(Message).new(
        id=ids.new_id(),
        dedupe_key=key,
        agent_id=agent.id,
        run_id=run_id,
        channel=request.channel,
        step_id=request.step_id,
        purpose=request.purpose,
        sandbox=agent.sandbox,
        urgent=_listed(request.purpose, agent.urgent_purposes),
        sensitive=is_sensitive(agent, request),
        metadata=dict(request.metadata) or None,
        in_reply_to=request.in_reply_to,
        recipient=request.recipient,
        sender=request.sender,
        template=request.template,
        platform=request.platform,
        device_id=request.device_id,
        wording=request.wording(),
        created_at=book.now,
        changed_at=book.now,
        expires_at=book.now + timedelta(seconds=request.expires_in or settings.SMSGUARD_EXPIRY),
    )


def copy_of(book: Book, original: Message, *, recipient: str, title: str, text: str, sender: str) -> Message:
    """Build the message that a person orders in place of another. It has no key until it is linked."""
    request = Request(
        key_id=0,
        channel=Channel(original.channel),
        run_id=None,
        step_id=original.step_id,
        purpose=original.purpose,
        recipient=recipient,
        title=title,
        text=text,
        sender=sender,
        platform=original.platform,
        device_id=original.device_id,
        metadata=original.metadata or {},
        sensitive=original.sensitive,
    )
    content.check(request.channel, title, text)
    copy = new_message(book, request, original.run_id, key="")
    content.freeze(copy, title, text)
    if original.in_reply_to and recipient == original.recipient:
        copy.in_reply_to = original.in_reply_to
        copy.provider = original.provider if sender == original.sender else ""
    return copy


def is_sensitive(agent: Agent, request: Request) -> bool:
    return request.sensitive or _listed(request.purpose, agent.sensitive_purposes)


def _check_against_agent(agent: Agent, request: Request) -> None:
    if agent.purposes and not _listed(request.purpose, agent.purposes):
        raise Invalid("purpose", f"purpose must be one of: {', '.join(agent.purposes)}.")
    if not guards.may_use_sender(agent, request.sender):
        raise Invalid("sender", f"sender must be left out, or be one of: {', '.join(agent.allowed_senders)}.")
    if request.time_zone and not request.send_at:
        raise Invalid("time_zone", "time_zone says where send_at is local time; give send_at too, or neither.")
    is_text = request.channel == Channel.SMS
    if agent.sandbox or (progress.sms_providers(agent.providers) if is_text else registry.for_push()):
        return
    if is_text and agent.providers:
        raise NoProvider(
            f"None of this agent's providers ({', '.join(agent.providers)}) is configured. Nothing was sent."
        )
    adapters = registry.SMS_ADAPTERS if is_text else registry.PUSH_ADAPTERS
    options = " or ".join(adapter.required_settings[0] for adapter in adapters)
    raise NoProvider(f"No {request.channel.label} provider is configured, so nothing was sent. Set {options}.")


def _listed(purpose: str, purposes: list[str]) -> bool:
    return bool(purposes) and ids.fold_purpose(purpose) in map(ids.fold_purpose, purposes)


def _agreed(field: str, asked: str, fixed: str) -> str:
    if asked and fixed and asked != fixed:
        raise Invalid(field, f"The template is only for {field} {fixed!r}; leave {field} out.")
    return asked or fixed
