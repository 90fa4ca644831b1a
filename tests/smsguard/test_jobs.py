from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone
from django_q.models import OrmQ
from django_q.tasks import async_task, result

from ledger.models import Job
from smsguard import jobs
from tests.support.processes import eventually


def test_a_task_queued_from_any_process_is_run_even_after_a_long_wait(processes, clock):
    task = async_task("math.hypot", 3, 4)
    clock.advance(days=1)
    jobs.run("tidy")

    processes.start("qcluster")

    assert eventually(lambda: result(task)) == 5


def test_each_job_is_queued_once_until_it_has_run_and_is_due_again(db, clock):
    jobs.enqueue_due()
    jobs.enqueue_due()
    assert OrmQ.objects.count() == len(jobs.JOBS)

    OrmQ.objects.all().delete()
    Job.objects.filter(name="totals").update(running_until=None)
    clock.advance(61)
    jobs.enqueue_due()

    queued = {task.args()[0] for task in OrmQ.objects.all()}
    assert ("totals" in queued, "retention" in queued) == (True, False)


def test_a_clock_that_was_ahead_does_not_put_the_jobs_off(db, clock):
    clock.advance(days=30)
    jobs.enqueue_due()
    clock.advance(days=-30)
    jobs.enqueue_due()

    assert OrmQ.objects.count() == 2 * len(jobs.JOBS)


def test_expired_sessions_are_cleared(db):
    for key, hours in [("expired", -1), ("current", 1)]:
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(hours=hours))

    jobs.run("sessions")

    assert [session.session_key for session in Session.objects.all()] == ["current"]
