"""When one process is killed, the service heals or the rest of it exits."""

from django.utils import timezone

from ledger.jobs import periodic
from ledger.models import Job
from smsguard import jobs
from tests.crash import anatomy
from tests.crash.client import number
from tests.support.processes import eventually


def send_through_the_worker(client, index):
    answer = client.text(number(index), wait=False)
    eventually(lambda: client.look(answer)["status"] == "sent")


def run_a_periodic_job():
    since = timezone.now()
    periodic.run_soon("tidy")
    eventually(Job.objects.filter(name="tidy", finished_at__gt=since).exists)


def test_a_killed_sentinel_is_replaced_and_a_killed_parent_leaves_no_orphans(serve, infrai):
    server, client = serve()
    send_through_the_worker(client, 0)
    orphans = anatomy.cluster_children(server)
    assert len(orphans) == anatomy.CLUSTER_CHILDREN

    anatomy.sentinel(server).kill()

    eventually(lambda: all(map(anatomy.is_gone, orphans)))
    send_through_the_worker(client, 1)
    assert len(infrai.calls) == 2

    anatomy.parent(server).kill()

    eventually(lambda: not anatomy.living(server))


def kill_the_idle(server):
    """One of them is waiting for a task, and so dies holding the lock of django-q2's queue."""
    eventually(lambda: Job.objects.count() == len(jobs.JOBS) and not Job.objects.exclude(running_until=None).exists())
    for child in anatomy.others_in_cluster(server):
        child.kill()


def test_after_idle_workers_are_killed_jobs_still_run_and_the_service_still_stops(serve, infrai):
    server, client = serve()
    send_through_the_worker(client, 0)

    kill_the_idle(server)

    run_a_periodic_job()
    send_through_the_worker(client, 1)
    assert len(infrai.calls) == 2

    kill_the_idle(server)
    server.popen.terminate()

    eventually(lambda: not anatomy.living(server))
