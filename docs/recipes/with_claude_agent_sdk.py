import asyncio
import json

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool
from guarded_sms import send_guarded

ABOUT = "Text one phone, given with its country code. Each person gets one text. Follow the answer's hint."


def options_for(ticket: str, **more) -> ClaudeAgentOptions:
    """Run it with ClaudeSDKClient(options_for("ticket-8842")), and give the same ticket on a resume."""

    @tool("send_sms", ABOUT, {"to": str, "text": str})
    async def send_sms(args: dict) -> dict:
        # A handler gets only the model's arguments, so the ticket comes from the closure.
        asked = {"to": args["to"], "text": args["text"]}
        answer = await asyncio.to_thread(send_guarded, run_id=ticket, purpose="escalation", **asked)
        return {"content": [{"type": "text", "text": json.dumps(answer)}]}

    server = create_sdk_mcp_server("sms", tools=[send_sms])
    return ClaudeAgentOptions(mcp_servers={"sms": server}, allowed_tools=["mcp__sms__send_sms"], **more)
