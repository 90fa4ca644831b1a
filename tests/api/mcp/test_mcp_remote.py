"""The manual's setting for hosts that speak only stdio, with the installed `mcp-remote` in place of npx's."""

import asyncio
import json
import re
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

from tests.api.mcp.calling import TEXT

PAGE = Path(__file__).parents[3] / "docs" / "mcp.md"


def test_the_manuals_setting_sends_a_text_once(live, tmp_path):
    [listing] = [found for found in re.findall(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL) if "npx" in found]
    filled = listing.replace("http://127.0.0.1:8000", live.url).replace("KEY", live.caller.key)
    setting = json.loads(filled)["mcpServers"]["smsguard"]
    _, package, *arguments = setting["args"]
    environment = setting["env"] | {"MCP_REMOTE_CONFIG_DIR": str(tmp_path)}
    bridge = StdioServerParameters(command=package.partition("@")[0], args=arguments, env=environment)

    async def converse():
        with (tmp_path / "log").open("w") as log:
            async with Client(stdio_client(bridge, errlog=log), mode="legacy") as client:
                return [await client.call_tool("send_sms", TEXT | {"text": text}) for text in ("First", "Reworded")]

    statuses = [result.structured_content["status"] for result in asyncio.run(converse())]

    assert (statuses, live.texts) == (["sent", "already_sent"], ["First"])
