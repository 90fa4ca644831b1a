"""How smsguard connects to each of its two databases."""

from typing import Any

SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "django.db.backends.postgresql"


def complete(config: dict[str, Any]) -> dict[str, Any]:
    """Add our options to what the database's URL gave."""
    if config["ENGINE"] == SQLITE:
        options: dict[str, Any] = {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        }
    else:
        options = {"connect_timeout": 5}
    return config | {
        "OPTIONS": options | config.get("OPTIONS", {}),
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }
