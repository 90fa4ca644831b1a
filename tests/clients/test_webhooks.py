import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from smsguard_client import BadWebhook
from standardwebhooks import Webhook

from tests.fakes.subscriber import Subscriber
from tests.support.processes import eventually

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes ...").decode()
EVENT = {"id": "evt_1_1", "type": "reply.received", "data": {"text": "Oui, ça va 🙂"}}
BODY = json.dumps(EVENT, ensure_ascii=False)


def signed(minutes=0, secret=SECRET):
    at = datetime.now(UTC) + timedelta(minutes=minutes)
    signature = Webhook(secret).sign(EVENT["id"], at, BODY)
    return {"Webhook-Id": EVENT["id"], "Webhook-Timestamp": str(int(at.timestamp())), "Webhook-Signature": signature}


def test_a_real_workers_post_is_accepted(library, add_agent, processes, monkeypatch):
    caller, bodies, verify = add_agent(sandbox=True), [], Webhook.verify
    monkeypatch.setattr(
        Webhook, "verify", lambda self, body, headers: bodies.append((body, headers)) or verify(self, body, headers)
    )
    with Subscriber() as subscriber:
        subscriber.secret = processes.run("agent", "webhook", caller.agent.name, subscriber.url).stdout.strip()
        caller.send()
        processes.start("qcluster")
        body, headers = eventually(lambda: bodies)[0]

    assert library.verify_webhook(subscriber.secret, body.decode(), headers)["data"]["run_id"] == "run-1"


def test_one_good_signature_among_several_is_enough(library):
    headers = signed()
    headers["Webhook-Signature"] = (
        f"v1a,other {signed(secret='whsec_b2xk')['Webhook-Signature']} {headers['Webhook-Signature']}"
    )

    assert library.verify_webhook(SECRET, BODY, headers) == EVENT


def test_a_post_that_is_altered_stale_or_unsigned_is_refused(library):
    changes = [
        {"Webhook-Id": "evt_1_2"},
        {"Webhook-Timestamp": "soon"},
        *({"Webhook-Signature": s} for s in ("", "v1,é")),
    ]
    bad_headers = [{}, signed(-6), signed(6), signed(secret="whsec_b2xk"), *(signed() | change for change in changes)]
    for body, headers in [(f"{BODY} ", signed()), *((BODY, headers) for headers in bad_headers)]:
        with pytest.raises(BadWebhook):
            library.verify_webhook(SECRET, body, headers)


def test_an_empty_secret_accepts_nothing(library):
    with pytest.raises(ValueError, match="secret is empty"):
        library.verify_webhook("", BODY, signed())
