"""MCP requests as they are on the wire, for tests and the benchmark."""

from django.test import Client

HANDSHAKE, MODERN = "2025-11-25", "2026-07-28"
TEXT = {"to": "+14155550142", "text": "Ticket 8842 is escalated."}


def rpc(key, method, params=None, *, meta=None, version=HANDSHAKE):
    """The headers and the body."""
    params, meta = params or {}, meta or {}
    headers = {
        "Authorization": f"Bearer {key}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": version,
    }
    if version == MODERN:
        headers |= {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
        meta = meta | {
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    return headers, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}


def send_sms(key, arguments, **options):
    return rpc(key, "tools/call", {"name": "send_sms", "arguments": arguments}, **options)


class Host:
    """Calls /mcp in this process, adding `headers` and `meta` to each call."""

    def __init__(self, caller, headers=None, meta=None, version=HANDSHAKE):
        self.key, self.headers, self.meta, self.version = caller.key, headers or {}, meta, version

    def post(self, method, params=None):
        headers, body = rpc(self.key, method, params, meta=self.meta, version=self.version)
        return Client().post("/mcp", body, content_type="application/json", headers=headers | self.headers)

    def tools(self):
        return {tool["name"]: tool for tool in self.post("tools/list").json()["result"]["tools"]}

    def call(self, name, **arguments):
        result = self.post("tools/call", {"name": name, "arguments": arguments}).json()["result"]
        assert result["isError"] == (result["structuredContent"].get("status") == "error")
        return result["structuredContent"]

    def send(self, **arguments):
        return self.call("send_sms", **TEXT | arguments)

    def listed(self):
        return [message["id"] for message in self.call("list_messages")["results"]]
