"""Agents and their API keys. Dedupe belongs to the agent, so keys can be rotated freely."""

import hashlib
import secrets

from django.db import transaction
from django.utils import timezone

from ledger.actions.turns import one_at_a_time
from ledger.errors import Invalid
from ledger.models import Agent, ApiKey, Event, Tally

LONGEST_NAME = 100
LARGEST_LIMIT = 2_000_000_000


def add(name: str, *, sandbox: bool = False, run_budget: int | None = None, by: str) -> tuple[Agent, str]:
    """Create an agent, and return it with its first key."""
    with transaction.atomic():
        agent = create(name, sandbox=sandbox, run_budget=run_budget, by=by)
        return agent, issue_key(agent, by=by)


def create(name: str, *, sandbox: bool = False, run_budget: int | None = None, by: str) -> Agent:
    """Create an agent that has no key yet."""
    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise Invalid("name", f"An agent's name needs 1 to {LONGEST_NAME} printable characters.")
    if run_budget is not None and not 0 <= run_budget <= LARGEST_LIMIT:
        raise Invalid("budget", f"The budget must be a whole number from 0 to {LARGEST_LIMIT:,}.")
    with one_at_a_time():
        check_name_is_free(name)
        agent = Agent.objects.create(name=name, sandbox=sandbox, run_budget=run_budget)
        Tally.objects.create(agent=agent)
        Event.objects.create(kind=Event.Kind.AGENT_ADDED, agent=agent, actor=by)
    return agent


def check_name_is_free(name: str) -> None:
    if Agent.objects.filter(name=name).exists():
        raise Invalid("name", f"There is already an agent named {name!r}.")


def issue_key(agent: Agent, *, by: str) -> str:
    """Return a further key. Only its digest is kept, so nobody can be shown it again."""
    secret = f"sg_{'test' if agent.sandbox else 'live'}_{secrets.token_hex(24)}"
    with transaction.atomic():
        key = ApiKey.objects.create(agent=agent, digest=key_digest(secret), prefix=secret[:16])
        Event.objects.create(kind=Event.Kind.KEY_ISSUED, agent=agent, actor=by, data={"prefix": key.prefix})
    return secret


def revoke_key(key: ApiKey, *, by: str, note: str = "") -> None:
    with transaction.atomic():
        if ApiKey.objects.filter(id=key.id, revoked_at=None).update(revoked_at=timezone.now()):
            Event.objects.create(
                kind=Event.Kind.KEY_REVOKED,
                agent_id=key.agent_id,
                actor=by,
                note=note,
                data={"prefix": key.prefix},
            )


def find_key(secret: str) -> ApiKey | None:
    return ApiKey.objects.select_related("agent").filter(digest=key_digest(secret), revoked_at=None).first()


def key_digest(secret: str) -> str:
    # A key is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def named(name: str) -> Agent:
    try:
        return Agent.objects.get(name=name.strip())
    except Agent.DoesNotExist:
        raise Invalid("name", f"There is no agent named {name!r}; `smsguard agent list` shows them.") from None
