"""The HTTP that adapters share: one bounded request, no redirects and no hidden retries."""

from ledger.providers.http.client import FORM, JSON, CallFailed, Http, basic_token
from ledger.providers.http.patient import PatientHttp
from ledger.providers.http.provider import STATUS_OUTCOMES, HttpProvider, no_sender, unlisted_outcome
from ledger.providers.http.response import Response

__all__ = [
    "FORM",
    "JSON",
    "STATUS_OUTCOMES",
    "CallFailed",
    "Http",
    "HttpProvider",
    "PatientHttp",
    "Response",
    "basic_token",
    "no_sender",
    "unlisted_outcome",
]
