from dataclasses import dataclass

from guarded_sms import send_guarded
from pydantic_ai import Agent, RunContext


@dataclass
class Ticket:
    id: str  # Not ctx.run_id, which changes when a run resumes.


def send_sms(ctx: RunContext[Ticket], to: str, text: str) -> dict:
    """Text one phone, given with its country code. Each person gets one text. Follow the answer's hint."""
    return send_guarded(run_id=ctx.deps.id, purpose="escalation", to=to, text=text)


def build_agent(model, other_tools=(), **options):
    """Run it with agent.run(prompt, deps=Ticket("ticket-8842")), and pass the same deps on a resume."""
    return Agent(model, deps_type=Ticket, tools=[send_sms, *other_tools], **options)
