"""Makes ledger_0_1_0.json by running release 0.1.0 against its fakes. It imports that release's modules.

mkdir /tmp/old && git archive 087156f | tar -x -C /tmp/old && cp tests/upgrade/record_0_1_0.py /tmp/old/tests
(cd /tmp/old && python -m pytest -n0 tests/record_0_1_0.py) && cp /tmp/old/ledger_0_1_0.json tests/upgrade
"""

import json
from dataclasses import replace
from datetime import UTC, datetime, time
from pathlib import Path
from uuid import UUID

from django.apps import apps
from ledger.admit import admit
from ledger.drafts import Request
from ledger.group_commit import commit

from ledger import agents, approve, edits, opt_outs, pause, privacy, review, totals, users
from ledger.alerts.job import raise_and_deliver
from ledger.models import ApiKey, Message, OptOut, Template
from ledger.providers import sandbox
from ledger.reconcile.explain import explain
from ledger.reconcile.run import reconcile_all
from ledger.states import Channel, State
from smsguard import startup
from tests.fakes.inboxes import FakeWebhook
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import drop, refuse
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.support.caller import number, request, stored, work
from tests.support.receipts import PUBLIC_URL, deliver

NOT_DUMPED = ("auth_permission", "django_content_type")


class Recorder:
    """Sends, and keeps each request so that the upgrade test can repeat it."""

    def __init__(self):
        self.calls = {}

    def send(self, name, caller, **fields):
        body = request(run_id=f"run-{name}", to=number(len(self.calls)), text=f"The {name} text.") | fields
        return self.post(name, caller, "/v1/sms/send", {key: value for key, value in body.items() if value})

    def post(self, name, caller, path, body):
        answer = caller.post(path, body).json()
        self.keep(name, caller, path, body, answer["id"])
        return answer

    def keep(self, name, caller, path, body, message_id):
        self.calls[name] = {"agent": caller.agent.name, "path": path, "body": body, "id": str(message_id)}


def test_record(add_agent, configure, settings, clock):
    clock.set(datetime(2027, 1, 4, 12, tzinfo=UTC))
    timed = {"clock": lambda: clock.now().timestamp()}
    with FakeInfrai(**timed) as infrai, FakeTwilio(**timed) as twilio, FakeVonage(**timed) as vonage:

        def use(provider):
            settings.SMSGUARD_PROVIDERS = [provider]
            configure(infrai.env, twilio.env, vonage.env)

        settings.SMSGUARD_PUBLIC_URL = PUBLIC_URL
        startup.prepare()
        passwords = add_users()
        shop = add_agent("shop", allowed_countries=["US", "BR"], urgent_purposes=["login"], daily_limit=500)
        careful = add_agent("careful", require_approval=True, quiet_start=time(3), quiet_end=time(3, 30))
        app, resting = add_agent("app", sandbox=True), add_agent("resting", run_budget=1)
        revoked = agents.issue_key(shop.agent, by="olga")
        agents.revoke_key(ApiKey.objects.latest("id"), by="olga", note="Leaked")
        recorder = Recorder()

        use("twilio")
        at_twilio(recorder, shop, twilio)
        use("vonage")
        recorder.send("in-parts", shop, text="A long text. " * 20)
        use("infrai")
        at_infrai(recorder, shop, infrai)
        decisions(recorder, careful)
        in_the_sandbox(recorder, app)
        clock.advance(hours=1)
        work()
        bills(infrai, twilio, clock)
        left_waiting(recorder, shop, resting, infrai)
        totals.refresh()
        with FakeWebhook() as webhook:
            settings.SMSGUARD_ALERT_WEBHOOK = webhook.url
            raise_and_deliver()

        callers = {caller.agent.name: caller for caller in (shop, careful, app, resting)}
        assert set(Message.objects.values_list("state", flat=True)) == set(State)
        recorded = {
            "stopped_at": clock.now(),
            "keys": {name: caller.key for name, caller in callers.items()},
            "revoked_key": revoked,
            "passwords": passwords,
            "infrai_metered": infrai.metered,
            "calls": recorder.calls,
            "answers": {
                str(message.id): callers[message.agent.name].look({"id": message.id})
                for message in Message.objects.order_by("id")
            },
            "tables": {
                model._meta.db_table: list(model.objects.order_by("pk").values())
                for model in apps.get_models(include_auto_created=True)
                if model._meta.db_table not in NOT_DUMPED and model.objects.exists()
            },
        }
    Path("ledger_0_1_0.json").write_text(a_row_to_a_line(recorded))


def a_row_to_a_line(recorded):
    compact = json.dumps(recorded, default=str, ensure_ascii=False)
    return compact.replace('}, {"', '},\n{"').replace('}], "', '}],\n"').replace('}]}, "', '}]},\n"') + "\n"


def add_users():
    roles = {"olga": "operator", "abe": "approver", "sue": "support", "gone": "approver", "Sue": "approver"}
    passwords = {name: users.add(name, role, by="(command line)") for name, role in roles.items()}
    users.disable(users.named("gone"), by="olga", note="Left the team")
    return passwords


def at_twilio(recorder, shop, twilio):
    recorder.send("delivered", shop, step_id="step-1")
    deliver(twilio.status_callback(twilio.accepted[-1]))
    recorder.send("undelivered", shop)
    deliver(twilio.status_callback(twilio.accepted[-1], "undelivered", 30003))
    answered, stopped = recorder.send("answered", shop), recorder.send("stopped", shop)
    deliver(twilio.reply_callback(PUBLIC_URL, answered["to"], "Thanks, see you at 3"))
    deliver(twilio.reply_callback(PUBLIC_URL, stopped["to"], "STOP"))
    deliver(replace(twilio.reply_callback(PUBLIC_URL, stopped["to"], "START"), body=b"Body=forged"))


def at_infrai(recorder, shop, infrai):
    recorder.send("accepted", shop, purpose="Order Update", to="+55 11 98765-4321", text="Seu pedido já saiu 🚚")
    shop.post("/v1/sms/send", recorder.calls["accepted"]["body"] | {"text": "In other words"})
    edits.save_template(Template(name="shipped", text="Order {order} has shipped."), by="olga")
    recorder.send("templated", shop, text=None, template="shipped", variables={"order": 8842})
    infrai.queue(drop(accepted=True), drop(accepted=True))
    recorder.send("unknown", shop)
    marked = recorder.send("marked-sent", shop)
    review.settle_unknown([UUID(marked["id"])], sent=True, by="olga", note="The customer has it")
    infrai.queue(refuse("SENDER_NOT_REGISTERED"), refuse("INVALID_ARGUMENT"))
    recorder.send("dead", shop)
    review.resend(stored(recorder.send("resent", shop)), by="olga", note="Mistyped", to=number(900))
    opt_outs.add([number(901), number(902)], source=OptOut.Source.IMPORT, by="sue", note="From the old list")
    recorder.send("opted-out", shop, to=number(901))
    recorder.send("erased", shop, to=number(903))
    opt_outs.add([number(903)], source=OptOut.Source.CONSOLE, by="sue")
    privacy.erase(number(903), channel="sms", by="olga")


def decisions(recorder, careful):
    recorder.send("held", careful)
    recorder.send("expired", careful, expires_in=60)
    approve.deny([UUID(recorder.send("denied", careful)["id"])], by="abe", reason="Too pushy")
    approved = stored(recorder.send("approved", careful))
    approve.approve({approved.id: approved.holds}, by="abe", note="Fine")
    careful.post(f"/v1/messages/{recorder.send('cancelled', careful)['id']}/cancel")


def in_the_sandbox(recorder, app):
    recorder.send("sandbox-opted-out", app, to=sandbox.OPTED_OUT_NUMBER)
    for device, token in {"phone": "a-live-token", "old": "unregistered-token", "tablet": "suspect-token"}.items():
        app.register(device, token, time_zone="Europe/Berlin")
    body = {"run_id": "run-push", "purpose": "notify", "user_id": "user-1", "title": "Ticket", "text": "Escalated."}
    recorder.post("push", app, "/v1/push/send", body)


def bills(infrai, twilio, clock):
    """Infrai's gap is explained, and a later report inherits that. Twilio's is explained, and then grows."""
    infrai.send_outside(6, at=clock.now().timestamp() - 1800)
    twilio.send_outside(1, at=clock.now().timestamp() - 1800)
    reports = {report.provider: report for report in reconcile_all()}
    explain(reports["infrai"], by="olga", note="Sent by the old cron job")
    explain(reports["twilio"], by="olga", note="A test by hand")
    twilio.send_outside()
    clock.advance(hours=1)
    statuses = {report.provider: report.status for report in reconcile_all()}
    assert (statuses["infrai"], statuses["twilio"]) == ("explained", "gap")


def left_waiting(recorder, shop, resting, infrai):
    infrai.queue(refuse("RATE_LIMIT_USER", retry_after=30))
    recorder.send("retrying", shop)
    pause.set_paused(resting.agent, paused=True, by="olga", note="Over the weekend")
    recorder.send("paused", resting, run_id="run-small")
    recorder.send("over-budget", resting, run_id="run-small")
    body = request(run_id="run-batch", to=number(904), text="The queued text.")
    [queued] = shop.post("/v1/sms/batch", {"messages": [body]}).json()["results"]
    recorder.keep("queued", shop, "/v1/sms/send", body, queued["id"])
    # The attempt is committed and its call never made, as when the process dies.
    body = request(run_id="run-sending", to=number(905), text="The text in flight.")
    key_id = agents.find_key(shop.key).id
    asked = Request(
        key_id=key_id,
        channel=Channel.SMS,
        run_id="run-sending",
        purpose="notify",
        recipient=body["to"],
        text=body["text"],
    )
    [decision] = commit(shop.agent.id, admit, [asked])
    recorder.keep("sending", shop, "/v1/sms/send", body, decision.message.id)
