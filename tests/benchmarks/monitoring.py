"""What alerts, metrics, retention and erasure cost on a large ledger, a tenth of which is a backlog.

uv run python -m tests.benchmarks.monitoring [MESSAGES]

The jobs run in this process, as they would in a worker; the rest goes over HTTP.
"""

import time
from functools import partial

from tests.benchmarks.console_rig import METRICS_TOKEN, main, report


def backlog(operator):
    from django.db import connection
    from django.db.models import F

    from ledger.models import Message

    first = Message.objects.order_by("-id")[Message.objects.count() // 10]
    Message.objects.filter(id__gt=first.id, state="delivered").update(state="queued", due_at=F("created_at"))
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE ledger_message")


def watching(operator):
    from ledger.alerts.job import raise_and_deliver

    scrape = partial(operator.get, "/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
    report("One run of the alerts job", raise_and_deliver, times=5)
    report("/metrics", lambda: scrape().text, expect="smsguard_backlog_messages", times=5)
    report("/healthz", partial(operator.read, "/healthz"), times=5)


def erasure(operator):
    from ledger.models import Message

    for number in ("+14152000007", "+14155550142"):
        count = Message.objects.filter(recipient=number).count()
        path = f"/admin/recipient/erase/?channel=sms&to=%2B{number[1:]}"
        erase = partial(operator.submit, path, note="Asked to", understood="on")
        report(f"Erase a person with {count:,} messages", erase, expect=f"Erased {count:,} message")


def retention(operator):
    from django.conf import settings

    from ledger.models import Message
    from ledger.recipients.retention import redact_old

    report("Retention, with nothing to redact", redact_old, times=5)
    *_, last, kept = Message.objects.order_by("id")[:5001]
    settings.SMSGUARD_RETENTION = time.time() - (last.created_at + (kept.created_at - last.created_at) / 2).timestamp()
    report("Retention, with 5,000 to redact", redact_old)
    assert not Message.objects.filter(id__lte=last.id, redacted_at=None).exists()


if __name__ == "__main__":
    main(backlog, watching, erasure, retention)
