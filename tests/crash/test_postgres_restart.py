"""Collected only when DATABASE_URL names PostgreSQL. It never touches that server: it makes its own."""

from tests.crash.postgres import PrivateCluster
from tests.crash.run import CrashRun, Plan
from tests.support.processes import Processes


def test_every_promise_holds_when_postgresql_crashes_and_restarts_under_load(tmp_path):
    with PrivateCluster() as cluster, Processes(tmp_path, {"DATABASE_URL": cluster.url}) as processes:
        run = CrashRun(Plan(messages=220, database_restarts=2), processes, cluster)

        verdict = run.play()

    assert not any(verdict.broken.values()), verdict.broken
    assert verdict.states["accepted"] + verdict.states["delivered"] > 150
    assert set(run.traffic.errors) <= {503}
