"""Settings of the django-q2 cluster."""

from typing import Any


def cluster(provider_timeout: float) -> dict[str, Any]:
    return {
        # The queue of a plain `async_task`. Each cluster also reads one of its own, for its drain and jobs.
        "name": "smsguard",
        "orm": "default",
        # One sends, and the others run the periodic jobs and any other task.
        "workers": 5,
        "timeout": 300 + int(2 * provider_timeout),
        "retry": 360 + int(2 * provider_timeout),
        "max_attempts": 1,
        "ack_failures": True,
        "poll": 0.2,
        "bulk": 10,
        "queue_limit": 50,
        "log_level": "WARNING",
    }
