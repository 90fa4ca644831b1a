"""Each recipe in its real framework, with a scripted model.

A turn is a list of calls: the arguments of a send_sms, or ASK, which stops the run until a person has answered.
`run` plays the turns from an empty history, resumes when stopped, and returns the answers that the model was shown.
"""

import asyncio
import json
import shutil
import subprocess
from itertools import count
from pathlib import Path

from tests.clients.typescript import tsc
from tests.recipes.listings import listing, run_listing

ASK = {}
_call_ids = (f"call-{index}" for index in count())


def _named(turn):
    return [("ask" if arguments is ASK else "send_sms", arguments, next(_call_ids)) for arguments in turn]


def _answers(contents):
    return [json.loads(content) for content in contents if content != "Yes"]


class LangGraph:
    resumes = 0

    def run(self, ticket, *turns):
        from langchain.tools import tool
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage, ToolMessage
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command, interrupt

        host = self

        class Scripted(GenericFakeChatModel):
            def bind_tools(self, tools, **_):
                host.arguments = list(tools[0].tool_call_schema.model_json_schema()["properties"])
                return self

        @tool
        def ask() -> str:
            """Ask a person."""
            return interrupt("Go on?")

        script = [AIMessage("", tool_calls=[{"name": n, "args": a, "id": i} for n, a, i in _named(t)]) for t in turns]
        model = Scripted(messages=iter([*script, "Done"]))
        agent = run_listing("LangGraph", model=model, other_tools=[ask], checkpointer=InMemorySaver()).agent
        config = {"configurable": {"thread_id": next(_call_ids)}}
        state = agent.invoke({"messages": [("user", "Escalate")], "ticket": ticket}, config)
        while "__interrupt__" in state:
            self.resumes += 1
            state = agent.invoke(Command(resume="Yes"), config)
        return _answers(message.content for message in state["messages"] if isinstance(message, ToolMessage))


class OpenAIAgents:
    resumes = 0

    def run(self, ticket, *turns):
        return asyncio.run(self._run(ticket, turns))

    async def _run(self, ticket, turns):
        from agents import Runner, RunState, function_tool, set_trace_processors, set_tracing_disabled
        from agents.testing import ScriptedModel, assistant_message, function_call

        set_tracing_disabled(True)
        set_trace_processors([])

        @function_tool(needs_approval=True)
        def ask() -> str:
            return "Yes"

        script = [[function_call(n, a, call_id=i) for n, a, i in _named(turn)] for turn in turns]
        model = ScriptedModel([*script, [assistant_message("Done")]])
        agent = run_listing("OpenAI Agents SDK", model=model, other_tools=[ask]).agent
        result = await Runner.run(agent, "Escalate", context={"ticket": ticket})
        while result.interruptions:
            self.resumes += 1
            state = await RunState.from_json(agent, json.loads(json.dumps(result.to_state().to_json())))
            state.approve(result.interruptions[0])
            result = await Runner.run(agent, state)
        self.arguments = list(model.last_call.tools[0].params_json_schema["properties"])
        return _answers(item["output"] for item in model.last_call.input if "output" in item)


class PydanticAI:
    resumes = 0

    def run(self, ticket, *turns):
        return asyncio.run(self._run(ticket, turns))

    async def _run(self, ticket, turns):
        from pydantic_ai import DeferredToolRequests, DeferredToolResults, Tool
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
        from pydantic_ai.models.function import FunctionModel

        script = iter([*([ToolCallPart(*call) for call in _named(turn)] for turn in turns), [TextPart("Done")]])

        def model(messages, info):
            self.arguments = list(info.function_tools[-1].parameters_json_schema["properties"])
            return ModelResponse(next(script))

        ask = Tool(lambda: "Yes", name="ask", requires_approval=True)
        agent = run_listing("Pydantic AI", model=FunctionModel(model), other_tools=[ask]).agent
        options = {"deps": ticket, "output_type": [str, DeferredToolRequests]}
        result = await agent.run("Escalate", **options)
        while isinstance(result.output, DeferredToolRequests):
            self.resumes += 1
            approved = DeferredToolResults(approvals={call.tool_call_id: True for call in result.output.approvals})
            history = result.all_messages()
            result = await agent.run(message_history=history, deferred_tool_results=approved, **options)
        parts = [part for message in result.all_messages() for part in message.parts]
        return _answers(part.model_response_str() for part in parts if isinstance(part, ToolReturnPart))


class FunctionCalling:
    def run(self, ticket, *turns):
        recipe = run_listing("Function calling", ticket=ticket)
        self.arguments = list(recipe.offered[0]["function"]["parameters"]["properties"])
        return _answers(recipe.tools.call("send_sms", json.dumps(arguments)) for turn in turns for arguments in turn)


class VercelAI:
    def __init__(self, built):
        self.script = shutil.copy(Path(__file__).with_name("vercel_host.mjs"), built)
        if not (built / "recipe.js").exists():
            (built / "recipe.ts").write_text(listing("Vercel AI SDK", "ts"))
            tsc(built, "--strict", "--skipLibCheck", "--module", "nodenext", "--noEmitOnError", "recipe.ts")

    def run(self, ticket, *turns):
        command = ["node", self.script, json.dumps([ticket, [_named(turn) for turn in turns]])]
        self.arguments, shown = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return _answers(shown)
