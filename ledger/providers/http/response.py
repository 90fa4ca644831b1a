"""A whole HTTP response."""

import time
from dataclasses import dataclass
from typing import Any

from ledger.providers import values

MAX_RETRY_AFTER = 24 * 3600.0


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    # By their names in lower case.
    headers: dict[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> dict[str, Any]:
        """Return the body's JSON object, with its numbers as strings. It is empty if there is none."""
        return values.json_object(self.body)

    @property
    def retry_after(self) -> float | None:
        """The wait that the provider asks for, whether in seconds or as a date."""
        header = self.headers.get("retry-after")
        seconds = values.number(header)
        if seconds is not None:
            return min(float(seconds), MAX_RETRY_AFTER)
        moment = values.mail_date(header)
        if moment is not None:
            return min(max(moment.timestamp() - time.time(), 0.0), MAX_RETRY_AFTER)
        return None
