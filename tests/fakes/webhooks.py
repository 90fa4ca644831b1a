"""A fake that also calls back, as Twilio and Vonage do."""

import asyncio
from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from ledger.providers.webhooks import Webhook
from tests.fakes.server import FakeServer


@dataclass(frozen=True)
class Callback:
    """A request that a provider would make: post it with `fake.post`, or hand it to a test client."""

    url: str
    body: bytes
    headers: dict
    method: str = "POST"

    @property
    def path(self):
        """The path with its query."""
        return urlsplit(self.url)._replace(scheme="", netloc="").geturl()

    def webhook(self):
        url, _, query = self.url.partition("?")
        return Webhook(url, query, self.body, self.headers)


@dataclass(frozen=True)
class Receipts:
    """What happens to each accepted message by itself: these states in turn, each posted `times` times."""

    states: tuple = ("delivered",)
    delay: float = 0
    times: int = 1


class CallingFake(FakeServer):
    """Subclasses also give `login`, `status_callback`, `status_callbacks` and `reply_callback`."""

    def __init__(self, *, receipts=None, **options):
        super().__init__(**options)
        # With None, no receipt comes unless a test calls `report`.
        self.receipts = receipts
        # Stands in for a proxy: callbacks are signed for the public URL, and delivered to this address.
        self.deliver_to = None
        # (callback, the status that it was answered with, or None if it could not be delivered)
        self.posted = []
        self.page_size = 1000
        self._tasks = set()

    def authorised(self, request):
        return request.headers.get("Authorization") == f"Basic {b64encode(self.login.encode()).decode()}"

    def report(self, sent, state="delivered", error_code=""):
        """Move a message to `state` and post its receipt. Returns the status of the answer."""
        sent.state, sent.error_code = state, error_code
        return self.post(self.status_callback(sent, state, error_code))

    def reply(self, public_url, phone, text, **fields):
        return self.post(self.reply_callback(public_url, phone, text, **fields))

    def post(self, callback):
        return self.run(self._post(callback))

    def decide(self, call, behaviour):
        before = len(self.accepted)
        response = super().decide(call, behaviour)
        for sent in self.accepted[before:] if self.receipts else ():
            task = asyncio.create_task(self._play(sent, self.receipts))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return response

    async def _play(self, sent, receipts):
        for state in receipts.states:
            await asyncio.sleep(receipts.delay)
            sent.state = state
            for callback in self.status_callbacks(sent, state) * receipts.times:
                await self._post(callback)

    async def _post(self, callback):
        url = URL(self.deliver_to + callback.path if self.deliver_to else callback.url, encoded=True)
        assert url.host in ("127.0.0.1", "localhost"), "A fake only calls loopback: set deliver_to."
        try:
            async with aiohttp.request(
                callback.method,
                url,
                data=callback.body or None,
                headers=callback.headers,
                allow_redirects=False,
            ) as response:
                status = response.status
        except aiohttp.ClientError:
            status = None
        self.posted.append((callback, status))
        return status

    def page_of(self, rows, request, parameter, size):
        """One page of `rows`, and the relative link to the next or None."""
        offset = int(request.query.get(parameter, 0))
        end = offset + min(size, self.page_size)
        return rows[offset:end], str(request.rel_url.update_query({parameter: end})) if end < len(rows) else None
