"""Where alerts arrive: a real HTTP server and a real SMTP server, both on loopback."""

import email
import email.policy
import json
import socketserver
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

SECRET_PATH = "/services/T0/B0/wEbHoOkSeCrEt?thread=x"


class Inbox(socketserver.ThreadingTCPServer):
    """`script` says what to do with the next calls: a status code to refuse with, or "drip"."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.port = self.server_address[1]
        self.received, self.script = [], deque()
        self.calls = 0
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def next_step(self):
        self.calls += 1
        return self.script.popleft() if self.script else None

    def drip(self, stream):
        with suppress(OSError):
            while not self.closing.wait(0.05):
                stream.write(b"2")


class FakeWebhook(Inbox):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.headers = self.headers
            step = self.server.next_step() if self.path == SECRET_PATH else 404
            if step == "drip":
                self.server.drip(self.wfile)
                return
            if step is None:
                self.server.received.append(body)
            self.send_response(step or 200)
            if step == 429:
                self.send_header("Retry-After", "120")
            self.end_headers()

        def log_message(self, *_):
            pass

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{SECRET_PATH}"

    @property
    def headlines(self):
        return [body["text"].splitlines()[0] for body in self.received]


class FakeSmtp(Inbox):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            step = self.server.next_step()
            if step == "drip":
                self.server.drip(self.wfile)
                return
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                verb = line[:4].upper()
                if verb == b"DATA":
                    self.take_mail(step)
                else:
                    self.wfile.write(b"221 bye\r\n" if verb == b"QUIT" else b"250 ok\r\n")

        def take_mail(self, refusal):
            self.wfile.write(b"354 go on\r\n")
            raw = b"".join(iter(self.rfile.readline, b".\r\n"))
            if refusal is None:
                self.server.received.append(email.message_from_bytes(raw, policy=email.policy.default))
            self.wfile.write(b"%d done\r\n" % (refusal or 250))
