"""An agent that calls the API in this process, and a worker that runs when the test says."""

import itertools
import json

from django.test import Client

from ledger.models import Agent, Message
from ledger.sending.drain.chores import Chores
from ledger.sending.drain.sender import Sender

NUMBER = "+14155550142"
_serial = itertools.count()


def number(index):
    """Distinct valid numbers, for up to eight million indexes."""
    return f"+1415{2_000_000 + index}"


def request(**fields):
    return {"run_id": "run-1", "purpose": "notify", "to": NUMBER, "text": "Ticket 8842 is escalated."} | fields


class Caller:
    def __init__(self, agent, key):
        self.agent, self.key = agent, key
        self.headers = {"Authorization": f"Bearer {key}"}

    def change(self, **fields):
        Agent.objects.filter(id=self.agent.id).update(**fields)
        self.agent.refresh_from_db()

    def post(self, path, body=None):
        raw = body if isinstance(body, bytes) else json.dumps(body)
        return Client().post(path, raw, content_type="application/json", headers=self.headers)

    def get(self, path, **query):
        return Client().get(path, query, headers=self.headers)

    def delete(self, path):
        return Client().delete(path, headers=self.headers)

    def send(self, **fields):
        """The same key each time, unless a field says otherwise."""
        return self._decision("/v1/sms/send", request(**fields))

    def send_another(self, **fields):
        """A new key, recipient and text each time."""
        index = next(_serial)
        return self.send(**{"to": number(index), "text": f"Message {index}", "step_id": f"step-{index}"} | fields)

    def push(self, **fields):
        body = {"run_id": "run-1", "purpose": "notify", "user_id": "user-1", "title": "Ticket", "text": "Escalated."}
        return self._decision("/v1/push/send", body | fields)

    def register(self, device_id, token, *, platform="apns", user_id="user-1", **fields):
        body = {"user_id": user_id, "device_id": device_id, "platform": platform, "token": token, **fields}
        response = self.post("/v1/devices", body)
        assert response.status_code in (200, 201), response.content
        return response.json()

    def look(self, answer):
        return self.get(f"/v1/messages/{answer['id']}").json()

    def _decision(self, path, body):
        response = self.post(path, body)
        assert response.status_code == 200, response.content
        return response.json()


def stored(answer):
    return Message.objects.get(id=answer["id"])


def work(rounds=1):
    """The worker's sweeps, probes and sends, once a round, waiting for every call that they start."""
    for _ in range(rounds):
        with Chores() as chores:
            chores.do_due()
        with Sender() as sender:
            sender.start_due()
