"""Sends one real text through one provider, as an agent would, and reports how each step went."""

from ledger import ids
from ledger.actions import agent_settings, agents
from ledger.actions.cancel import cancel
from ledger.core import breakers
from ledger.errors import Invalid
from ledger.models import Agent, ApiKey
from ledger.providers.base import Provider
from ledger.receipts.trial import Status, Step, Trial, calls_billed, send_step
from ledger.sending.decision import Decision
from ledger.sending.drafts import Request
from ledger.sending.send import send
from ledger.states import NOT_SENT, WAITING, Channel
from ledger.values import phones

PURPOSE = "smsguard_check"
# A test text that arrives long after its check would only puzzle.
LIFE_SECONDS = 600


def try_provider(provider: Provider, number: str, *, wait: float, by: str) -> list[Step]:
    """Text the E.164 `number` under every guard, and follow the text for up to `wait` seconds."""
    billed_before = calls_billed(provider)
    # The check before may have opened the breaker. This text may then be the probe, with or without a worker.
    breakers.probe(provider.name)
    decision = _send(_agent_for(provider, number, by), provider, number, by)
    message, step = decision.message, send_step(decision.message)
    if message.state in WAITING:
        # Or it would go out by itself, whenever the cause was mended.
        [change] = cancel([message.id], by=by, note="It was a test, and did not go out at once.")
        detail = " ".join(filter(None, [step.detail, _why_it_waited(decision), "The test text is cancelled."]))
        message, step = change.message, step._replace(detail=detail)
    if message.state not in NOT_SENT:
        return Trial(provider, message.id, billed_before).follow(wait)
    return [
        step,
        *(Step(name, Status.SKIPPED, "Nothing was sent.") for name in ("delivery", "webhook", "poll", "bill")),
    ]


def _why_it_waited(decision: Decision) -> str:
    if decision.paused:
        return "Sending is paused."
    return "" if decision.message.code else "The provider's breaker is open, or its send rate is used up."


def _agent_for(provider: Provider, number: str, by: str) -> Agent:
    """Return the agent that owns this provider's test texts. It is tied to that provider, so it never fails over."""
    name = f"smsguard-check-{provider.name}"
    agent = Agent.objects.filter(name=name).first() or agents.create(name, by=by)
    if agent.sandbox:
        raise Invalid("name", f"The check needs the name {name!r}, which a test agent has.")
    agent_settings.change(agent, {"providers": [provider.name], "allowed_countries": [phones.region_of(number)]}, by=by)
    return agent


def _send(agent: Agent, provider: Provider, number: str, by: str) -> Decision:
    run_id = f"check-{ids.new_id().hex}"
    secret = agents.issue_key(agent, by=by)
    key = ApiKey.objects.get(digest=agents.key_digest(secret))
    request = Request(
        key_id=key.id,
        channel=Channel.SMS,
        run_id=run_id,
        purpose=PURPOSE,
        recipient=number,
        # The reference keeps one check's text from looking like a repeat of the one before.
        text=f"A test text from smsguard, through {provider.label}. Reference {run_id[-6:]}.",
        expires_in=LIFE_SECONDS,
    )
    try:
        return send(agent.id, request)
    finally:
        agents.revoke_key(key, by=by)
