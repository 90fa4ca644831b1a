"""HTTP for a list of many pages, which one 429 must not end: it could only be read again from its start."""

import time
from typing import Any

from ledger.providers.http.client import Http
from ledger.providers.http.response import Response

# Seconds before each further try, where the provider names no wait.
WAITS = (1, 2, 4)
LONGEST_WAIT = 10


class PatientHttp(Http):
    def request(self, *args: Any, **options: Any) -> Response:
        response = super().request(*args, **options)
        for usual in WAITS:
            wait = usual if response.retry_after is None else response.retry_after
            if response.status != 429 or wait > LONGEST_WAIT:
                break
            time.sleep(wait)
            response = super().request(*args, **options)
        return response
