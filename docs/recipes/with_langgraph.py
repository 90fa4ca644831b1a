from guarded_sms import send_guarded
from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime, tool


class TicketState(AgentState):
    ticket: str  # State is checkpointed, so it survives a resume; runtime.context is not.


@tool
def send_sms(to: str, text: str, runtime: ToolRuntime) -> dict:
    """Text one phone, given with its country code. Each person gets one text. Follow the answer's hint."""
    return send_guarded(run_id=runtime.state["ticket"], purpose="escalation", to=to, text=text)


def build_agent(model, other_tools=(), **options):
    """Run it with agent.invoke({"messages": [...], "ticket": "ticket-8842"})."""
    return create_agent(model, [send_sms, *other_tools], state_schema=TicketState, **options)
