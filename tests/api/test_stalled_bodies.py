import socket
from contextlib import ExitStack

import httpx

from ledger.models import Message
from tests.support.caller import request

BEGINNINGS = ["Content-Length: 100\r\n\r\n{", "Transfer-Encoding: chunked\r\n\r\n64\r\n{"]
PATHS = ["/v1/sms/send", "/v1/sms/batch", "/mcp"]


def test_360_clients_that_stall_on_any_route_get_a_408_and_keep_nobody_out(live):
    address = httpx.URL(live.url)
    with ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection((address.host, address.port), 60)) for _ in range(360)]
        for index, client in enumerate(stalled):
            head = f"POST {PATHS[index % 3]} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {live.caller.key}\r\n"
            client.sendall((head + BEGINNINGS[index % 2]).encode())
        health = httpx.get(f"{live.url}/healthz", timeout=60)
        sent = httpx.post(f"{live.url}/v1/sms/send", json=request(), headers=live.caller.headers, timeout=60)

        assert (health.status_code, sent.json()["status"]) == (200, "sent")
        assert {client.recv(12) for client in stalled} == {b"HTTP/1.1 408"}
    assert Message.objects.count() == 1
