from ledger.actions import agents
from ledger.models import ApiKey, Attempt, Message
from ledger.reports import health
from smsguard import demo
from tests.support.processes import eventually, free_port


def test_the_demo_fills_every_queue_and_can_be_run_again(processes, infrai):
    server = processes.serve(**infrai.env, SMSGUARD_RECIPIENT_LIMIT="1", MAX_SENDS_PER_RUN="1")
    eventually(lambda: health.read().workers)

    for times in (1, 2):
        played = processes.run("demo", "--url", server.url)

        assert (played.returncode, played.stderr) == (0, "")
        assert played.stdout.count("-> already_sent") == 4
        assert played.stdout.count("<- their reply") == 1
        assert Message.objects.exclude(in_reply_to=None).count() == times
        assert max(map(len, played.stdout.splitlines())) <= 120
        for state in ("rejected", "dead", "unknown", "expired", "undelivered"):
            assert Message.objects.filter(state=state).count() == times, played.stdout
        held = Message.objects.filter(state="held").values_list("code", flat=True)
        assert sorted(held) == sorted(["approval_required", "budget", "look_alike"] * times)
        assert Attempt.objects.filter(channel="push", outcome="accepted").count() == times
    assert infrai.calls == []
    assert not ApiKey.objects.filter(agent__name=demo.AGENT, revoked_at=None).exists()


def test_with_no_server_it_says_so_in_one_line(processes):
    played = processes.run("demo", "--url", f"http://127.0.0.1:{free_port()}")

    [line] = played.stderr.splitlines()
    assert (played.returncode, played.stdout, "smsguard serve" in line) == (2, "", True)
    assert not ApiKey.objects.exists()


def test_it_refuses_a_live_agent_of_its_name_and_a_server_on_another_database(processes, tmp_path):
    agents.add(demo.AGENT, by="tests")
    server = processes.serve("--no-worker")

    live = processes.run("demo", "--url", server.url)
    other = {"DATABASE_URL": f"sqlite:///{tmp_path}/other.sqlite3"}
    processes.run("agent", "add", "bot", **other)
    elsewhere = processes.run("demo", "--url", server.url, **other)

    assert "is a live agent" in live.stderr
    assert "another database" in elsewhere.stderr
    assert not Message.objects.exists()
