"""Settings of the django-q2 cluster."""

import uuid
from typing import Any


def cluster(provider_timeout: float) -> dict[str, Any]:
    return {
        # A queue per cluster: tasks only say "look at the ledger", so a dead cluster's are worth nothing.
        "name": f"smsguard-{uuid.uuid4().hex}",
        "orm": "default",
        # One sends, one takes over from it, and one runs the periodic jobs.
        "workers": 3,
        "timeout": 300 + int(2 * provider_timeout),
        "retry": 360 + int(2 * provider_timeout),
        "max_attempts": 1,
        "ack_failures": True,
        "save_limit": -1,
        "poll": 0.5,
        "bulk": 10,
        "queue_limit": 50,
        # Its scheduler wakes twice a minute, too seldom for receipts; ledger.jobs.periodic keeps the times.
        "scheduler": False,
        "log_level": "WARNING",
    }
