"""HTTP for a list of many pages, which one 429 must not end: it could only be read again from its start."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ledger.providers.http.client import Http, Page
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

    def pages(self, path: str, next_link: Callable[[dict[str, Any]], object]) -> Iterator[Page]:
        """Fetch each page while the caller works on the one before."""
        pages = super().pages(path, next_link)
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(next, pages, None)
            while page := ahead.result():
                ahead = reader.submit(next, pages, None)
                yield page
