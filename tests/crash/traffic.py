"""Talkative agents: each asks for its text several times in new words, and asks again after any error."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import httpx

from tests.crash.client import Client, number

BUDGET = 10
# More than the budget, so that every run presses on its limit.
MESSAGES_PER_RUN = 11
CALLERS = 32
PATIENCE = 180


class Heard(NamedTuple):
    answer: dict
    asked_at: float
    answered_at: float


def run_of(index):
    return f"run-{index // MESSAGES_PER_RUN}"


def agent_of(index, agents):
    """Each run belongs to one of the agents."""
    return index // MESSAGES_PER_RUN % agents


class Traffic:
    """Message `index` goes to `number(index)` and to nobody else, so a recipient stands for a dedupe key."""

    def __init__(self, urls, keys, seed):
        self.heard, self.errors = [], []
        self._urls, self._keys, self._seed = urls, keys, seed
        self._pool = ThreadPoolExecutor(CALLERS)
        self._asks, self._own, self._clients = [], threading.local(), []
        self._over = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._over = True
        self._pool.shutdown(cancel_futures=True)
        for client in self._clients:
            client.close()

    def ask_for(self, indexes):
        """Two calls for each message race each other, and a third follows the rest."""
        wordings = [*itertools.product(indexes, "AB"), *itertools.product(indexes, "C")]
        self._asks += [self._pool.submit(self._ask, index, wording) for index, wording in wordings]

    def is_answered(self):
        waiting = [ask for ask in self._asks if not ask.done() or ask.result()]
        self._asks = waiting
        return not waiting

    def _ask(self, index, wording):
        chance, deadline = random.Random(f"{self._seed} {index} {wording}"), time.monotonic() + PATIENCE
        key = self._keys[agent_of(index, len(self._keys))]
        for tries in itertools.count():
            body = {"run_id": run_of(index), "purpose": "notify", "to": number(index)}
            body |= {"text": f"Message {index} in wording {wording}{tries}", "wait": chance.random() < 0.5}
            if self._over or self._try(chance.choice(self._urls), key, body):
                return
            assert time.monotonic() < deadline, f"no server answered for {PATIENCE} s"
            time.sleep(0.1)

    def _try(self, url, key, body):
        asked_at = time.time()
        with suppress(httpx.TransportError):
            response = self._client().post(f"{url}/v1/sms/send", json=body, headers={"Authorization": f"Bearer {key}"})
            if response.status_code == 200:
                self.heard.append(Heard(response.json(), asked_at, time.time()))
                return True
            self.errors.append(response.status_code)
        return False

    def _client(self):
        if not hasattr(self._own, "client"):
            self._own.client = Client(self._urls[0], self._keys[0])
            self._clients.append(self._own.client)
        return self._own.client
