"""A proxy on loopback that records requests, and can make smsguard unreachable in each of the usual ways."""

import json
import socket
import threading
import time
from collections import deque
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

PASS, HANG_UP, STALL = "pass", "hang up", "stall"
LOSE_ANSWER, CUT_ANSWER, LOSE_ANSWER_AND_DIE = "lose the answer", "cut the answer short", "lose the answer and die"


class Respond(NamedTuple):
    """Answers in smsguard's place: with its error of that `code`, or else with `body`."""

    status: int
    code: str = ""
    headers: dict = {}
    body: str = "<h1>A proxy's page</h1>"


BAD_GATEWAY = Respond(502)


class Seen(NamedTuple):
    method: str
    path: str
    query: dict
    body: dict
    at: float


class _Forward(BaseHTTPRequestHandler):
    def handle_any(self):
        gate, target = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        gate.seen.append(Seen(self.command, target.path, parse_qs(target.query), json.loads(body or "{}"), time.time()))
        fault = gate.faults.popleft() if gate.faults else PASS
        if isinstance(fault, Respond):
            error = json.dumps({"status": "error", "code": fault.code, "detail": "Made by the gate.", "field": None})
            self.respond(fault.status, (error if fault.code else fault.body).encode(), fault.headers)
        elif fault == STALL:
            gate.closing.wait()
        elif fault != HANG_UP:
            self.forward(body, fault)

    do_GET = do_POST = do_DELETE = handle_any

    def forward(self, body, fault):
        with closing(HTTPConnection(urlsplit(self.server.target).netloc)) as smsguard:
            smsguard.request(self.command, self.path, body, {"Authorization": self.headers["Authorization"]})
            answer = smsguard.getresponse()
            content = answer.read()
        if fault == LOSE_ANSWER_AND_DIE:
            self.server.refuse_connections()
        elif fault != LOSE_ANSWER:
            self.respond(answer.status, content[:20] if fault == CUT_ANSWER else content, {}, length=len(content))

    def respond(self, status, content, headers, length=None):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(content), "Connection": "close", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Gate(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.target, self.url = target, f"http://127.0.0.1:{self.server_port}"
        # What happens to the next requests, one each.
        self.faults = deque()
        self.seen, self.closing = [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def refuse_connections(self):
        self.shutdown()
        self.socket.close()
        # Bound but not listening, so that no other test's server takes the port.
        self.socket = socket.socket()
        self.server_bind()
