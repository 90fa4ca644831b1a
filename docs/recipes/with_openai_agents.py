import asyncio
import json

from agents import Agent, RunContextWrapper, function_tool
from guarded_sms import send_guarded


@function_tool
async def send_sms(ctx: RunContextWrapper[dict], to: str, text: str) -> str:
    """Text one phone, given with its country code. Each person gets one text. Follow the answer's hint."""
    # A dict as the context survives RunState.to_json() and from_json().
    answer = await asyncio.to_thread(send_guarded, run_id=ctx.context["ticket"], purpose="escalation", to=to, text=text)
    return json.dumps(answer)


def build_agent(model, other_tools=()):
    """Run it with Runner.run(agent, prompt, context={"ticket": "ticket-8842"})."""
    return Agent(name="Support", model=model, tools=[send_sms, *other_tools])
