"""A talkative agent, played over HTTP against a running server. Its key reaches only the sandbox."""

import secrets
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
from django.conf import settings

from ledger.actions import agents
from ledger.errors import NotPossible
from ledger.models import Agent, Event
from ledger.providers import sandbox
from ledger.states import State

AGENT = "smsguard-demo"
BUDGET = 3
# Set afresh each time, so that neither the installation's limits nor earlier demos change the story.
SETTINGS = {"run_budget": BUDGET, "daily_limit": 10**6, "recipient_limit": 10**6, "require_approval": False}
CUSTOMER, ENGINEER, NEIGHBOUR = "+14155550142", "+14155550177", "+14155550163"
LONGEST_WAIT = 45
WORKER_STARTS_WITHIN = 5

type Say = Callable[[str], None]
type Answer = dict[str, Any]


def play(url: str, say: Say) -> None:
    try:
        # A proxy from the environment could not reach this machine's loopback.
        with httpx.Client(base_url=url, timeout=60, mounts={"all://127.0.0.1": None, "all://localhost": None}) as http:
            _check_server(http, url)
            with _test_key() as key:
                http.headers["Authorization"] = f"Bearer {key}"
                Story(http, say).tell()
    except httpx.TransportError, httpx.InvalidURL:
        raise NotPossible(f"No server answers at {url}. Start one with `smsguard serve`, or give --url.") from None
    say(f"\nAll of this now waits for you in the console: {settings.SMSGUARD_PUBLIC_URL or url}/admin/")


def _check_server(http: httpx.Client, url: str) -> None:
    response = http.get("/healthz")
    try:
        paused = response.json()["paused"]
    except ValueError, KeyError, TypeError:
        raise NotPossible(f"{url} is not a working smsguard: /healthz gave HTTP {response.status_code}.") from None
    if paused:
        raise NotPossible("Everything is paused, so the demo would have nothing to show. Run `smsguard resume`.")


@contextmanager
def _test_key() -> Iterator[str]:
    agent = Agent.objects.filter(name=AGENT).first()
    if agent is None:
        agent, key = agents.add(AGENT, sandbox=True, by=Event.BY_COMMAND)
    elif not agent.sandbox:
        raise NotPossible(f"{AGENT} is a live agent here, and the demo sends nothing real. Rename it in the console.")
    elif agent.paused_at:
        raise NotPossible(f"The demo's agent is paused. Run `smsguard resume {AGENT}`.")
    else:
        key = agents.issue_key(agent, by=Event.BY_COMMAND)
    try:
        _change_agent(**SETTINGS)
        yield key
    finally:
        agents.revoke_key(agent.keys.get(digest=agents.key_digest(key)), by=Event.BY_COMMAND, note="The demo ended.")


def _change_agent(**fields: object) -> None:
    Agent.objects.filter(name=AGENT).update(**fields)


class Story:
    def __init__(self, http: httpx.Client, say: Say) -> None:
        self.http, self.say = http, say
        # New each time, or a second demo would be nothing but repeats of the first.
        self.ticket = secrets.token_hex(3).upper()
        self.run_id = f"ticket-{self.ticket}"

    def tell(self) -> None:
        self.say(f"An agent works on ticket {self.ticket}, with a budget of {BUDGET} texts. Nothing real is sent.")
        self._repeats()
        self._holds()
        unsettled = self._failures()
        self._push()
        self._conversation()
        if self._worker_runs():
            self._endings(unsettled)
        else:
            self.say("\nNo worker runs, so nothing expires or gets a receipt until you start `smsguard qcluster`.")

    def _repeats(self) -> None:
        self.say("\nIt says one thing three times. One text goes out.")
        self._text("escalation", CUSTOMER, "Ticket # has been escalated.")
        self._text("escalation", CUSTOMER, "We have escalated ticket #!")
        again = self._text("Escalation", "+1 (415) 555-0142", "Good news: # is with our specialists.")
        self.say(textwrap.indent(textwrap.fill(f'It reads: "{again["hint"]}"', 100), "  "))

    def _holds(self) -> None:
        self.say("\nIt keeps talking. What looks wrong waits for a person.")
        self._text("heads-up", CUSTOMER, "ticket # has been escalated")
        self._text("page", ENGINEER, "Please look at ticket #.")
        self._text("update", CUSTOMER, "An engineer is looking at #.")
        self._text("survey", CUSTOMER, "How are we doing on #?")
        self.say("  An operator asks to approve everything, just as the agent starts another run.")
        _change_agent(require_approval=True)
        self._text("refund", CUSTOMER, "We will refund $480 for #.", run_id=f"refund-{self.ticket}")
        _change_agent(require_approval=False)

    def _failures(self) -> dict[str, Answer]:
        self.say("\nOther runs meet trouble. The agent hears the truth, and a repeat never sends twice.")

        def text(purpose: str, to: str, words: str, **more: Any) -> Answer:
            return self._text(purpose, to, words, run_id=f"{purpose}-{self.ticket}", **more)

        text("callback", sandbox.PERMANENT_NUMBER, "We will call you about #.")
        text("invoice", sandbox.FIXABLE_NUMBER, "Your invoice for # is ready.")
        text("visit", sandbox.UNKNOWN_NUMBER, "A technician is on the way for #.")
        text("visit", sandbox.UNKNOWN_NUMBER, "Trying again: # gets a visit.")
        return {
            "code": text("code", ENGINEER, "Your door code for # is 4471.", expires_in=0.001, wait=False),
            "closing": text("closing", sandbox.UNDELIVERED_NUMBER, "Ticket # is closed."),
        }

    def _push(self) -> None:
        self.say("\nA push goes through the same guard. The token of a phone that lost the app is dropped.")
        user = f"customer-{self.ticket}"
        for device, platform, token in (("phone", "apns", "fine"), ("old-phone", "fcm", sandbox.DEAD_TOKEN_PREFIX)):
            fields = {"user_id": user, "device_id": device, "platform": platform, "token": f"{token}-{self.ticket}"}
            self._call("POST", "/v1/devices", fields)
        for words in (f"Ticket {self.ticket} has a new reply.", f"Someone replied to {self.ticket}."):
            push = {"run_id": f"reply-{self.ticket}", "purpose": "reply", "user_id": user, "title": "Support"}
            self._show("reply", user, words, self._call("POST", "/v1/push/send", push | {"text": words}))

    def _conversation(self) -> None:
        self.say("\nIt asks a question, and hears the reply. Each reply can be answered once, in any words.")
        run_id = f"booking-{self.ticket}"
        text = partial(self._text, "booking", NEIGHBOUR, run_id=run_id)
        text("Can we visit for #? Reply YES.")
        self._call("POST", "/v1/sandbox/replies", {"from": NEIGHBOUR, "text": "YES, after 3 if you can"})
        for reply in self._call("GET", f"/v1/replies?run_id={run_id}&wait={LONGEST_WAIT}")["results"]:
            self.say(f"  {'':<10} {reply['from']:<17} {reply['text']:<42} <- their reply")
            text("Booked for 3:30, as #.", in_reply_to=reply["id"])
            text("See you at half past three!", in_reply_to=reply["id"])

    def _worker_runs(self) -> bool:
        """Say whether a worker runs, allowing for a server that answers a moment before its worker has started."""
        deadline = time.monotonic() + WORKER_STARTS_WITHIN
        while self._call("GET", "/healthz")["worker"] != "running":
            if time.monotonic() > deadline:
                return False
            time.sleep(0.25)
        return True

    def _endings(self, unsettled: dict[str, Answer]) -> None:
        self.say("\nLater, it asks what became of two of them. A receipt takes about 15 seconds.")
        deadline = time.monotonic() + LONGEST_WAIT
        for purpose, answer in unsettled.items():
            while answer["state"] in (State.QUEUED, State.ACCEPTED) and time.monotonic() < deadline:
                time.sleep(0.25)
                answer = self._call("GET", f"/v1/messages/{answer['id']}")
            self._show(purpose, answer["to"], answer["text"], answer)

    def _text(self, purpose: str, to: str, words: str, **more: Any) -> Answer:
        words = words.replace("#", self.ticket)
        request = {"run_id": self.run_id, "purpose": purpose, "to": to, "text": words} | more
        answer = self._call("POST", "/v1/sms/send", request)
        self._show(purpose, to, words, answer)
        return answer

    def _show(self, purpose: str, to: str, words: str, answer: Answer) -> None:
        why = f" ({answer['code']})" if answer.get("code") and answer["status"] != "budget_exhausted" else ""
        self.say(f"  {purpose:<10} {to:<17} {words:<42} -> {answer['status']}{why}")

    def _call(self, method: str, path: str, body: Answer | None = None) -> Answer:
        response = self.http.request(method, path, json=body)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise NotPossible(
                "That server has another database. Run the demo with the server's DATABASE_URL or SMSGUARD_DATA_DIR."
            )
        if not response.is_success:
            raise NotPossible(f"The server answered {path} with HTTP {response.status_code}: {response.text[:200]!r}")
        answer: Answer = response.json()
        return answer
