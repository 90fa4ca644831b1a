"""How smsguard connects to each of its two databases."""

from typing import Any

SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "django.db.backends.postgresql"
OUR_POSTGRESQL = "smsguard.postgresql"
POOL_SIZE = 10


def complete(config: dict[str, Any]) -> dict[str, Any]:
    """Add our options to what the database's URL gave."""
    if config["ENGINE"] == SQLITE:
        options: dict[str, Any] = {
            "init_command": "PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        }
    else:
        config = config | {"ENGINE": OUR_POSTGRESQL}
        options = {"connect_timeout": 3}
    return config | {
        "OPTIONS": options | config.get("OPTIONS", {}),
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }


def share_among_threads(config: dict[str, Any]) -> None:
    """Set up a web process, whose hundreds of threads would otherwise exceed PostgreSQL's connections.

    The worker has no pool, because its forks would share one.
    """
    if config["ENGINE"] == OUR_POSTGRESQL:
        config.update(CONN_MAX_AGE=0, CONN_HEALTH_CHECKS=False, POOL_SIZE=POOL_SIZE)
