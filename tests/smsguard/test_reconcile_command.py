import json

import httpx

from ledger.models import Reconciliation
from ledger.reconcile import job
from tests.fakes.twilio import FakeTwilio
from tests.support.caller import request
from tests.support.processes import eventually


def test_with_no_provider_it_says_so(processes):
    done = processes.run("reconcile")

    assert (done.returncode, done.stdout) == (2, "")
    assert "No SMS provider is configured" in done.stderr


def test_the_worker_and_the_command_reconcile_a_running_service(processes, caller, infrai):
    settings = infrai.env | {"SMSGUARD_BILL_LAG": "0"}
    server = processes.serve(**settings)
    assert eventually(Reconciliation.objects.first).status == "clean"
    httpx.post(f"{server.url}/v1/sms/send", json=request(), headers=caller.headers, timeout=60).raise_for_status()

    done = processes.run("reconcile", **settings)
    assert (done.returncode, done.stdout.split(".")[0]) == (0, "infrai: No gap")

    infrai.send_outside()
    job.ask(by="ann")
    eventually(Reconciliation.objects.filter(status="gap").exists)
    done = processes.run("reconcile", **settings)
    assert done.returncode == 1
    assert "The bill has 1 send that the ledger does not" in done.stdout


def test_json_has_every_providers_result_and_a_failure_decides_the_exit_code(processes, infrai):
    with FakeTwilio() as twilio, infrai.outage():
        outside = twilio.send_outside(2)
        done = processes.run("reconcile", "--json", **infrai.env, **twilio.env)

    failed, gap = json.loads(done.stdout)["reports"]
    assert (done.returncode, failed["status"], gap["status"], gap["cost"]) == (2, "failed", "gap", "0.015800")
    assert {row["message_id"] for row in gap["discrepancies"]} == {sent.id for sent in outside}
