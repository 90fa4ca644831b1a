"""An agent's webhook: a real HTTP server on loopback that checks each post with the Standard Webhooks library."""

from http.server import BaseHTTPRequestHandler

from standardwebhooks import Webhook, WebhookVerificationError

from tests.fakes.inboxes import Inbox

PATH = "/hooks/pAtHsEcReT?token=x"
HANG = "hang"


class Subscriber(Inbox):
    """Set `secret`. `answer(event)` gives each post's status, or HANG; `events` are those answered with a 2xx."""

    request_queue_size = 128

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            server = self.server
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, self.headers))
            try:
                event = Webhook(server.secret).verify(body, dict(self.headers))
                status = server.answer(event) if self.headers["webhook-id"] == event["id"] else 400
            except WebhookVerificationError:
                status = 401
            if status == HANG:
                server.closing.wait()
                self.close_connection = True
                return
            if status < 300:
                server.events.append(event)
            self.send_response(status)
            for name, value in ({"Content-Length": "0"} | server.answer_headers).items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__()
        self.secret, self.events, self.requests = None, [], []
        self.answer, self.answer_headers = lambda event: 200, {}

    def handle_error(self, request, client_address):
        """A worker that is killed mid-post resets its connections."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{PATH}"
