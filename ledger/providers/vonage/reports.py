"""Vonage's Reports API, which has a record for each part of each text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from ledger.providers.base import ProviderError
from ledger.providers.http import Http, Response
from ledger.providers.reads import Delivery, Listed, Receipt, attempt_id, created_between
from ledger.providers.values import iso_date, iso_stamp, mapping, micros, text
from ledger.providers.vonage.answers import complaint

DELIVERIES = {
    "delivered": Delivery.DELIVERED,
    "expired": Delivery.UNDELIVERED,
    "failed": Delivery.UNDELIVERED,
    "rejected": Delivery.UNDELIVERED,
    # The Messages API's words.
    "read": Delivery.DELIVERED,
    "undeliverable": Delivery.UNDELIVERED,
}
# Receipts number their errors differently from sends, and the Messages API differently again.
RECEIPT_OPTED_OUT = ("9", "1240")
LONGEST_SHORT_CODE = 6
MAX_SPAN = timedelta(hours=24)
SECOND = timedelta(seconds=1)


class CutShort(ProviderError):
    """A report holds only some of its records, and has no next page."""


@dataclass(frozen=True, slots=True)
class Reports:
    http: Http
    api_key: str
    currency: str
    read_error: Callable[[Response, str, str], ProviderError]

    def receipt(self, message_id: str) -> Receipt | None:
        receipts = (listed.receipt for listed in self._records({"id": message_id}))
        return next((receipt for receipt in receipts if receipt.message_id == message_id), None)

    def between(self, start: datetime, end: datetime, to: str = "") -> Iterator[Listed]:
        """List a period's records, or only those for the number `to`. Vonage charges for each record read."""
        filters = {"to": to.removeprefix("+")} if to else {}
        # Reports are asked for in whole seconds.
        since, last = start.replace(microsecond=0), end.replace(microsecond=0) + SECOND * bool(end.microsecond)
        while since < last:
            until = min(since + MAX_SPAN, last)
            yield from created_between(self._span(since, until, filters), start, end)
            since = until

    def _span(self, start: datetime, end: datetime, filters: dict[str, str]) -> Iterator[Listed]:
        """A report that is cut short is asked for again in halves."""
        try:
            yield from self._records({"date_start": iso_stamp(start), "date_end": iso_stamp(end), **filters})
        except CutShort:
            if end - start <= SECOND:
                raise
            middle = start + SECOND * ((end - start) // SECOND // 2)
            yield from self._span(start, middle, filters)
            yield from self._span(middle, end, filters)

    def _records(self, filters: dict[str, str]) -> Iterator[Listed]:
        query = urlencode({"account_id": self.api_key, "product": "SMS", "direction": "outbound", **filters})
        for response, page in self.http.pages(f"/v2/reports/records?{query}", _next_link):
            rows, status = page.get("records"), text(page.get("request_status"))
            if not response.ok or not isinstance(rows, list) or status not in ("SUCCESS", "TRUNCATED"):
                raise self.read_error(response, "a report", complaint(page))
            if status == "TRUNCATED" and not _next_link(page):
                raise CutShort("Vonage cut short a report that cannot be narrowed, so its list is incomplete.")
            for row in map(mapping, rows):
                receipt, created_at = receipt_of(row, self.currency), iso_date(row.get("date_received"))
                if not (receipt.message_id and created_at):
                    raise self.read_error(response, "a report", "")
                yield Listed(receipt, e164(text(row.get("to"))), text(row.get("from")), created_at)


def receipt_of(record: dict[str, Any], currency: str) -> Receipt:
    state, code = text(record.get("status")), text(record.get("error_code")).lstrip("0")
    return Receipt(
        text(record.get("message_id")),
        # Any error code but zero means failure, whatever the status says.
        Delivery.UNDELIVERED if code else DELIVERIES.get(state.lower(), Delivery.PENDING),
        state,
        error_code=code,
        opted_out=code in RECEIPT_OPTED_OUT,
        cost_micros=micros(record.get("total_price")),
        currency=text(record.get("currency")).upper() or currency,
        attempt_id=attempt_id(text(record.get("client_ref"))),
    )


def _next_link(page: dict[str, Any]) -> object:
    return mapping(mapping(page.get("_links")).get("next")).get("href")


def e164(number: str) -> str:
    """Give a number the plus that Vonage leaves out. A short code or a name has none."""
    return f"+{number}" if number.isdigit() and len(number) > LONGEST_SHORT_CODE else number
