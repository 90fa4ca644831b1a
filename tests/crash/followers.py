"""An agent's two ways to hear what became of its messages: following the feed, and a webhook."""

import itertools
import threading
import time
from contextlib import suppress

import httpx

from tests.crash.client import Client
from tests.fakes.subscriber import Subscriber


class Follower:
    """Keeps every event that the feed gives, asking the servers in turn, and every event that its webhook is sent."""

    def __init__(self, processes, urls, agent, key):
        self._processes, self._urls, self._agent, self.key = processes, urls, agent, key
        self.events, self._over = [], False

    def __enter__(self):
        self.subscriber = Subscriber().__enter__()
        done = self._processes.run("agent", "webhook", self._agent, self.subscriber.url)
        assert done.returncode == 0, done.stderr
        self.subscriber.secret = done.stdout.strip()
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._over = True
        self._thread.join()
        self.subscriber.__exit__(*exception)

    def _follow(self):
        query = {"limit": 1000, "wait": 1}
        with Client(self._urls[0], self.key) as client:
            for url in itertools.cycle(self._urls):
                if self._over:
                    return
                with suppress(httpx.HTTPError):
                    page = client.get(f"{url}/v1/events", params=query).raise_for_status().json()
                    self.events += page["results"]
                    query["after"] = page["next_cursor"]
                time.sleep(0.1)


def missed_in_feed(events, answers):
    """Places where the feed skipped or repeated an event, and states that an answer showed but no event did."""
    sequences = [int(event["id"].split("_")[2]) for event in events]
    breaks = [after for before, after in itertools.pairwise([0, *sequences]) if after != before + 1]
    told = {(event["data"].get("id"), event["data"].get("state")) for event in events}
    # A message that is being sent is heard of as queued.
    shown = {(answer["id"], answer["state"].replace("sending", "queued")) for answer in answers}
    return breaks + sorted(shown - told)


def missed_by_webhook(events, posted):
    """A webhook may be sent an event twice, so only those that never came are counted."""
    return sorted({event["id"] for event in events} - {event["id"] for event in posted})
