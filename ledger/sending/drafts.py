"""From an agent's request to a message that has not been claimed yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import orjson
from django.conf import settings

from ledger import ids
from ledger.core import content, store
from ledger.core.book import Book
from ledger.errors import Invalid, LedgerError, NoProvider
from ledger.models import Agent, Message, Run, Template
from ledger.providers import registry
from ledger.sending import guards
from ledger.states import Channel

# How long a run lasts when smsguard had to open it, counted from its first text.
OPENED_RUN_LASTS = timedelta(minutes=30)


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
    run: Run
    # Why its template gives no text, if it does not.
    fault: str = ""


def find_runs(book: Book, requests: list[Request]) -> list[Run]:
    """Each request's run. A new one is written only if a message is."""
    opened = {r.person(): _opened_run(book, r.person()) for r in requests if r.run_id is None}
    keys = {r.run_id: ids.run_key(book.agent.id, r.run_id) for r in requests if r.run_id is not None}
    stored = book.runs(keys.values())
    named = {name: stored.get(key) or _new_run(book, name, key) for name, key in keys.items()}
    return [opened[r.person()] if r.run_id is None else named[r.run_id] for r in requests]


def _new_run(book: Book, name: str, key: UUID) -> Run:
    limit = book.agent.limit("run_budget")
    return store.table(Run).new(id=key, agent_id=book.agent.id, name=name, created_at=book.now, limit=limit)


def _opened_run(book: Book, person: str) -> Run:
    opened_for = ids.run_key(book.agent.id, person)
    current = Run.objects.filter(opened_for=opened_for, closes_at__gt=book.now).values_list("id", flat=True)
    for run in book.runs(list(current)).values():
        return run
    name = f"opened-{ids.new_id()}"
    run = _new_run(book, name, ids.run_key(book.agent.id, name))
    run.opened_for, run.closes_at = opened_for, book.now + OPENED_RUN_LASTS
    return run


def key_of(book: Book, request: Request, run: Run) -> str:
    return ids.dedupe_key(book.agent.id, request.channel, run.id, request.step_id, request.purpose, request.recipient)


def draft_all(book: Book, fresh: list[tuple[Request, Run, str]]) -> dict[int, Draft | LedgerError]:
    """By the identity of each request, since two of them can share a key."""
    templates = templates_named(book, {request.template for request, _, _ in fresh})
    drafted: dict[int, Draft | LedgerError] = {}
    for request, run, key in fresh:
        try:
            drafted[id(request)] = _draft(book, request, run, key, templates.get(request.template))
        except LedgerError as error:
            drafted[id(request)] = error
    return drafted


def templates_named(book: Book, names: set[str]) -> dict[str, Template]:
    return {template.name: template for template in book.store.select(Template, "name", names - {""})}


def _draft(book: Book, request: Request, run: Run, key: str, template: Template | None) -> Draft:
    _check_against_agent(book.agent, request)
    message = new_message(book, request, run, key)
    if not request.template:
        content.freeze(message, request.title, request.text)
        return Draft(message, run)
    if template is None:
        raise Invalid(
            "template",
            f"There is no template named {request.template!r}; an operator adds them in the console.",
        )
    if missing := content.missing_variables(template, request.channel, request.variables):
        raise Invalid("variables", f"The template {template.name!r} also needs: {', '.join(missing)}.")
    if request.channel == Channel.PUSH:
        message.platform = _agreed("platform", request.platform, template.platform)
        message.device_id = _agreed("device_id", request.device_id, template.device_id)
    message.variables = dict(request.variables)
    return Draft(message, run, content.render(message, template))


def new_message(book: Book, request: Request, run: Run, key: str) -> Message:
    agent = book.agent
    return store.table(Message).new(
        id=ids.new_id(),
        dedupe_key=key,
        agent_id=agent.id,
        run_id=run.id,
        channel=request.channel,
        step_id=request.step_id,
        purpose=request.purpose,
        sandbox=agent.sandbox,
        urgent=_listed(request.purpose, agent.urgent_purposes),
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


def _check_against_agent(agent: Agent, request: Request) -> None:
    if agent.purposes and not _listed(request.purpose, agent.purposes):
        raise Invalid("purpose", f"purpose must be one of: {', '.join(agent.purposes)}.")
    if not guards.may_use_sender(agent, request.sender):
        raise Invalid("sender", f"sender must be left out, or be one of: {', '.join(agent.allowed_senders)}.")
    if not agent.sandbox and not (registry.for_sms() if request.channel == Channel.SMS else registry.for_push()):
        adapters = registry.SMS_ADAPTERS if request.channel == Channel.SMS else registry.PUSH_ADAPTERS
        options = " or ".join(adapter.required_settings[0] for adapter in adapters)
        raise NoProvider(f"No {request.channel.label} provider is configured, so nothing was sent. Set {options}.")


def _listed(purpose: str, purposes: list[str]) -> bool:
    return bool(purposes) and ids.fold_purpose(purpose) in map(ids.fold_purpose, purposes)


def _agreed(field: str, asked: str, fixed: str) -> str:
    if asked and fixed and asked != fixed:
        raise Invalid(field, f"The template is only for {field} {fixed!r}; leave {field} out.")
    return asked or fixed
