"""A proxy on loopback that can make smsguard unreachable in each of the usual ways."""

import socket
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

HANG_UP, BAD_GATEWAY, LOSE_ANSWER = "hang up", "bad gateway", "lose the answer"


class _Forward(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        fault = self.server.faults.popleft() if self.server.faults else None
        if fault == BAD_GATEWAY:
            self.send_error(502)
        elif fault != HANG_UP:
            headers = {"Authorization": self.headers["Authorization"]}
            answer = httpx.post(self.server.target + self.path, content=body, headers=headers, timeout=60)
            if fault != LOSE_ANSWER:
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)


class Gate(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.target, self.url = target, f"http://127.0.0.1:{self.server_port}"
        # What happens to the next requests, one each.
        self.faults = deque()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def refuse_connections(self):
        self.shutdown()
        self.socket.close()
        # Bound but not listening, so that no other test's server takes the port.
        self.socket = socket.socket()
        self.server_bind()
