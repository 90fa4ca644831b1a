"""A TCP relay on loopback between smsguard and PostgreSQL, which fails as networks do."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

# How PostgreSQL's protocol says that a COMMIT is done.
COMMITTED = b"C\x00\x00\x00\x0bCOMMIT\x00"


def through(url, port):
    """The same database and login, reached in plain text at another port on loopback."""
    parts = urlsplit(url)
    login = parts.netloc.rpartition("@")[0]
    return parts._replace(netloc=f"{login}@127.0.0.1:{port}", query="sslmode=disable").geturl()


def address_of(url):
    """The host, which may be the folder of a Unix socket, and the port."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].removesuffix(f":{parts.port}")
    return unquote(host) or "localhost", parts.port or 5432


@dataclass(eq=False)
class Link:
    writers: list
    silent: bool

    def cut(self):
        for writer in self.writers:
            writer.transport.abort()


class Relay:
    def __init__(self, url):
        self._target = url
        self._links = set()
        self._silent = False
        # Asked at each COMMIT that the database has carried out. True cuts the connection before its answer.
        self.loses_commit_answer = lambda: False
        self.lost_commit_answers = 0

    def __enter__(self):
        started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(started)], daemon=True)
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *_):
        self.cut()
        self._loop.call_soon_threadsafe(self._over.set)
        self._thread.join()

    def cut(self):
        """Break every open connection."""
        asyncio.run_coroutine_threadsafe(self._cut(), self._loop).result()

    def fall_silent(self):
        """Swallow all traffic, and tell neither end when the other closes."""
        self._silent = True
        for link in list(self._links):
            link.silent = True

    def fail_over(self):
        """Let new connections work. Those that fell silent stay so."""
        self._silent = False

    async def _serve(self, started):
        self._loop, self._over = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.url = through(self._target, server.sockets[0].getsockname()[1])
        started.set()
        await self._over.wait()
        server.close()

    async def _cut(self):
        while self._links:
            self._links.pop().cut()

    async def _connect(self, from_client, to_client):
        link = Link([to_client], self._silent)
        self._links.add(link)
        if link.silent:
            return
        host, port = address_of(self._target)
        try:
            if host.startswith("/"):
                from_server, to_server = await asyncio.open_unix_connection(f"{host}/.s.PGSQL.{port}")
            else:
                from_server, to_server = await asyncio.open_connection(host, port)
        except OSError:
            link.cut()
            return
        link.writers.append(to_server)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._copy(link, from_client, to_server), self._copy(link, from_server, to_client))

    async def _copy(self, link, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                if link.silent:
                    continue
                if COMMITTED in data and await asyncio.to_thread(self.loses_commit_answer):
                    self.lost_commit_answers += 1
                    break
                writer.write(data)
                await writer.drain()
        if not link.silent:
            self._links.discard(link)
            link.cut()
