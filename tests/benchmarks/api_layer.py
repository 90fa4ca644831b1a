"""CPU that one send costs outside the ledger: Django's handler, DRF or the MCP SDK, validation and the answer.

uv run python -m tests.benchmarks.api_layer
"""

import io
import json
import os
import time
from datetime import timedelta
from unittest.mock import patch

import django
from django.utils import timezone

from tests.api.mcp.calling import HANDSHAKE, MODERN, TEXT, send_sms

CALLS, ROUNDS = 20, 100


def microseconds(application, path, headers, body):
    """The best round, since the others measure whatever else the machine was doing."""
    content = json.dumps(body).encode()
    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()}
    environ |= {"REQUEST_METHOD": "POST", "PATH_INFO": path, "wsgi.url_scheme": "http"}
    environ |= {"CONTENT_TYPE": "application/json", "CONTENT_LENGTH": str(len(content))}
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(CALLS):
            [answer] = application(environ | {"wsgi.input": io.BytesIO(content)}, lambda *_: None)
        rounds.append(time.process_time() - start)
        assert b'"status":"sent"' in answer, answer
    return 1e6 * min(rounds) / CALLS


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from ledger.models import Agent, ApiKey, Message, Run
    from ledger.sending.decision import Decision
    from smsguard.wsgi import application

    message = Message(state="accepted", channel="sms", recipient=TEXT["to"], text=TEXT["text"])
    message.expires_at = timezone.now() + timedelta(days=1)
    decision, key = Decision(message, Run(name="run-1", limit=5, used=1)), ApiKey(id=1, agent=Agent(id=1))
    calls = {"REST": ("/v1/sms/send", {"Authorization": "Bearer key"}, TEXT | {"run_id": "run-1", "purpose": "notify"})}
    for version in (HANDSHAKE, MODERN):
        calls[f"MCP {version}"] = ("/mcp", *send_sms("key", TEXT, meta={"smsguard/run_id": "run-1"}, version=version))
    with patch("ledger.sending.send.send", lambda *_: decision), patch("ledger.actions.agents.find_key", lambda _: key):
        for name, call in calls.items():
            print(f"{name}: {microseconds(application, *call):.0f} µs")


if __name__ == "__main__":
    main()
