import os
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ledger.providers.base import Outcome, ProviderError
from ledger.providers.http import CallFailed, Http, Response
from ledger.providers.infrai import Infrai
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import drip, hold, respond
from tests.ledger.providers.entry import configured, outbound


class Echo(BaseHTTPRequestHandler):
    """Answers with the client's port, which tells connections apart. Also a proxy."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(self.path)
        body = str(self.client_address[1]).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        self.close_connection = True
        self.server.tunnel(self)

    def log_message(self, *_):
        pass


@contextmanager
def serving(certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.url = f"https://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy_settings(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = tmp_path / "localhost.pem"
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@pytest.fixture
def secure_server(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with serving(certificate) as server:
        yield server


def connection_used(http):
    return http.request("GET", "/").body


def failure_of(url, timeout=30):
    with pytest.raises(CallFailed) as failure:
        Http(url, timeout=timeout).request("GET", "/")
    return failure.value


def test_a_tls_connection_is_kept_for_the_next_call(secure_server):
    http = Http(secure_server.url, timeout=30, idle_seconds=600)
    assert connection_used(http) == connection_used(http)


def test_an_idle_connection_is_not_trusted_for_long(server):
    http = Http(server.url, timeout=30, idle_seconds=0.01)
    first = connection_used(http)
    time.sleep(0.02)
    assert connection_used(http) != first


def test_a_connection_that_the_provider_closed_makes_no_false_unknown():
    with FakeInfrai() as fake:
        adapter = configured(Infrai, fake)
        for _ in range(5):
            assert adapter.send(outbound()).outcome is Outcome.ACCEPTED
            fake.close_connections()


def test_a_connection_is_not_used_again_after_its_last_answer():
    with FakeInfrai() as fake:
        adapter = configured(Infrai, fake)
        fake.queue(respond(429, headers={"Connection": "close"}))

        assert [adapter.send(outbound()).outcome for _ in range(2)] == [Outcome.RETRY, Outcome.ACCEPTED]


FORKING = """
import os, sys
from ledger.providers.http import Http
http = Http(sys.argv[1], timeout=30, idle_seconds=600)
def show():
    print(http.request("GET", "/").body.decode(), flush=True)
show()
if not os.fork():
    show()
    os._exit(0)
os.wait()
show()
"""


def test_a_forked_child_leaves_its_parents_connection_alone(server):
    output = subprocess.check_output([sys.executable, "-c", FORKING, server.url], cwd=Path(__file__).parents[3])
    parent, child, parent_again = output.split()
    assert parent == parent_again != child


def test_an_untrusted_certificate_means_that_nothing_was_sent(certificate):
    with serving(certificate) as server:
        failure = failure_of(server.url)
    assert (failure.unreached, server.seen) == (True, [])
    assert "certificate" in str(failure)


def test_a_stalled_handshake_means_that_nothing_was_sent():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert failure_of(f"https://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2).unreached


def test_a_stalled_resolver_is_bounded_and_nothing_is_sent_later(server, monkeypatch):
    resume, resolve = threading.Event(), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kw: resume.wait() and resolve(*args, **kw))
    assert failure_of(f"http://localhost:{server.server_port}", timeout=0.1).unreached
    resume.set()
    Http(server.url, timeout=30).request("GET", "/later")
    assert server.seen == ["/later"]


def test_nothing_is_written_on_a_warm_connection_after_the_deadline(server):
    http = Http(server.url, timeout=30)
    http.request("GET", "/first")
    with pytest.raises(CallFailed) as failure:
        http.request("GET", "/late", timeout=0)
    http.request("GET", "/last")
    assert (failure.value.unreached, server.seen) == (True, ["/first", "/last"])


def test_dripping_headers_do_not_stretch_the_timeout():
    with FakeInfrai() as fake:
        fake.always(drip("headers"))
        adapter = configured(Infrai, fake, timeout=0.3)
        while (answer := adapter.send(outbound())).unreached:
            assert not fake.calls
    assert (answer.outcome, answer.code) == (Outcome.UNKNOWN, "timeout")


def test_an_oversized_answer_is_not_read():
    with FakeInfrai() as fake:
        fake.queue(respond(200, {"data": {"message_id": "msg_1"}, "padding": "x" * 300_000}))
        answer = configured(Infrai, fake).send(outbound())
    assert (answer.outcome, answer.code) == (Outcome.UNKNOWN, "unreadable")


def test_hundreds_of_calls_wait_at_once():
    with FakeInfrai() as fake, ThreadPoolExecutor(300) as pool:
        fake.always(hold())
        adapter = configured(Infrai, fake, timeout=120)
        calls = [pool.submit(adapter.send, outbound()) for _ in range(300)]
        fake.wait_for_calls(300)
        assert not any(call.done() for call in calls)
        fake.release()
        assert {call.result().outcome for call in calls} == {Outcome.ACCEPTED}
        adapter.http.close()


@contextmanager
def answering(*pieces):
    """A server that answers one request with these bytes, written one piece at a time, and then hangs up."""

    def answer():
        with listener.accept()[0] as connection:
            connection.recv(65536)
            for piece in pieces:
                connection.sendall(piece)
                time.sleep(0.005)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n"
WHOLE = {
    "sized": [SIZED],
    "in-pieces": [SIZED[:7], SIZED[7:25], SIZED[25:-2], SIZED[-2:]],
    "chunked": [CHUNKED, b"0\r\n\r\n"],
    "ended-by-close": [b"HTTP/1.0 200 OK\r\n\r\nhel", b"lo"],
    "after-100": [b"HTTP/1.1 100 Continue\r\n\r\n", SIZED],
    "before-junk": [SIZED + b"junk"],
    "before-another": [SIZED + b"HTTP/1.1 429 No\r\nContent-Length: 0\r\n\r\n"],
}
BROKEN = {
    "nothing": [],
    "half-a-head": [OK],
    "half-a-body": [SIZED[:-1]],
    "no-last-chunk": [CHUNKED],
    "only-100": [b"HTTP/1.1 100 Continue\r\n\r\n"],
    "not-http": [b"220 mail.example.test ESMTP\r\n"],
}


@pytest.mark.parametrize("pieces", WHOLE.values(), ids=WHOLE)
def test_a_whole_response_is_read_however_it_is_framed(pieces):
    with answering(*pieces) as url:
        response = Http(url, timeout=30).request("GET", "/")
    assert (response.status, response.body) == (200, b"hello")


@pytest.mark.parametrize("pieces", BROKEN.values(), ids=BROKEN)
def test_a_response_that_is_cut_short_is_never_taken_for_a_whole_one(pieces):
    with answering(*pieces) as url:
        failure = failure_of(url)
    assert (failure.code, failure.unreached) == ("connection_lost", False)


def test_a_line_break_cannot_add_a_header_or_a_request(server):
    http = Http(server.url, timeout=30)
    with pytest.raises(CallFailed) as failure:
        http.request("GET", "/", headers={"key": "1\r\nOther: 2"})
    http.request("GET", "/a b\r\né")
    assert (failure.value.unreached, server.seen) == (True, ["/a%20b%0D%0A%C3%A9"])


def test_plain_http_goes_through_the_proxy(server, monkeypatch):
    with serving() as target:
        monkeypatch.setenv("HTTP_PROXY", server.url)
        assert Http(target.url, timeout=30).request("GET", "/inside?a=1").ok
    assert (server.seen, target.seen) == ([f"{target.url}/inside?a=1"], [])


def relay(handler):
    def pump(source, target):
        while data := source.recv(65536):
            target.sendall(data)

    with socket.create_connection(("127.0.0.1", int(handler.path.rpartition(":")[2]))) as upstream:
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=pump, args=(upstream, handler.connection), daemon=True).start()
        pump(handler.connection, upstream)


def test_https_goes_through_the_proxy(server, secure_server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", server.url)
    server.tunnel = relay
    assert Http(secure_server.url, timeout=30).request("GET", "/inside").ok
    assert (server.seen, secure_server.seen) == ([f"localhost:{secure_server.server_port}"], ["/inside"])


@pytest.mark.parametrize(
    "tunnel", [lambda handler: handler.send_error(502), lambda handler: None], ids=["refuses", "hangs-up"]
)
def test_a_proxy_that_opens_no_tunnel_means_that_nothing_was_sent(server, secure_server, monkeypatch, tunnel):
    monkeypatch.setenv("HTTPS_PROXY", server.url)
    server.tunnel = tunnel
    assert failure_of(secure_server.url).unreached
    assert (len(server.seen), secure_server.seen) == (1, [])


def test_no_proxy_exempts_a_host(server, secure_server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", server.url)
    monkeypatch.setenv("NO_PROXY", "localhost")
    assert Http(secure_server.url, timeout=30).request("GET", "/").ok
    assert server.seen == []


def test_a_base_url_may_have_a_path(server):
    Http(f"{server.url}/gateway/", timeout=30).request("GET", "/v1/x?y=%2B1")
    assert server.seen == ["/gateway/v1/x?y=%2B1"]


@pytest.mark.parametrize("url", ["localhost", "ftp://localhost", "http://", "http://me:hunter2@localhost"])
def test_a_bad_base_url_is_named_and_not_quoted(url):
    with pytest.raises(ValueError, match="SOME_URL must be") as error:
        Http(url, timeout=1, setting="SOME_URL")
    assert "hunter2" not in str(error.value)


def test_a_next_page_on_another_host_is_not_followed(server):
    with serving() as other, pytest.raises(ProviderError, match="not on that host"):
        list(Http(server.url, timeout=30).pages("/", lambda page: f"{other.url}/2"))
    assert other.seen == []


def test_pages_that_go_round_in_a_circle_end_in_an_error(server):
    with pytest.raises(ProviderError, match="circle"):
        list(Http(server.url, timeout=30).pages("/1", lambda page: "/2"))


def retry_after(header):
    return Response(429, {"retry-after": header}, b"").retry_after


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("999999", 86400), ("-1", None), ("nan", None), ("soon", None), (formatdate(0), 0)],
)
def test_retry_after_is_a_sane_number_of_seconds_or_absent(header, seconds):
    assert retry_after(header) == seconds


def test_retry_after_may_be_a_date():
    assert 3000 < retry_after(formatdate(time.time() + 3600, usegmt=True)) <= 3600
