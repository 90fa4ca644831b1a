"""What the adapters of all HTTP providers do alike."""

from abc import abstractmethod
from dataclasses import replace

from ledger.providers import reasons
from ledger.providers.base import Answer, Outbound, Outcome, Provider, ProviderError
from ledger.providers.http.client import CallFailed, Http
from ledger.providers.http.response import Response
from ledger.providers.reads import Throttled

# For a refusal without a code that the adapter knows. Any other status proves nothing.
STATUS_OUTCOMES = {
    400: Outcome.PERMANENT,
    401: Outcome.CONFIG,
    402: Outcome.CONFIG,
    403: Outcome.CONFIG,
    404: Outcome.CONFIG,
    405: Outcome.CONFIG,
    413: Outcome.PERMANENT,
    422: Outcome.PERMANENT,
    429: Outcome.RETRY,
}


class HttpProvider(Provider):
    """An adapter whose send is one request: build and post it, then read the response."""

    http: Http

    @abstractmethod
    def post(self, outbound: Outbound) -> Response: ...

    @abstractmethod
    def interpret(self, response: Response, outbound: Outbound) -> Answer:
        """Say what the response means. Give the provider's own words, if any, as the answer's `detail`."""

    def send(self, outbound: Outbound) -> Answer:
        try:
            response = self.post(outbound)
        except CallFailed as failure:
            return failure.answer()
        answer = self.interpret(response, outbound)
        if not answer.code:
            return answer
        isolated = answer.isolated or answer.outcome in (Outcome.PERMANENT, Outcome.FIXABLE)
        return replace(
            answer,
            code=self.http.scrub(answer.code),
            detail=self._detail(answer, response, outbound),
            isolated=isolated,
            # A limit on one device or one sender is no reason to slow the others.
            throttled=answer.throttled or (response.status == 429 and not isolated),
        )

    def _detail(self, answer: Answer, response: Response, outbound: Outbound) -> str:
        """Give the reason in our own words where we have some, and then in the provider's."""
        reason = reasons.lookup(self.name, answer.code)
        # A provider may quote the text, or any piece of it.
        said = "" if outbound.sensitive else self.http.scrub(answer.detail)
        if reason is None:
            return said or f"{self.label} answered with HTTP {response.status}."
        return f"{reason.sentence} ({self.label}: {said})" if said else reason.sentence

    def unreadable(self, response: Response) -> Answer:
        return Answer(Outcome.UNKNOWN, "unreadable", f"HTTP {response.status} without an id")

    def read_error(self, response: Response, what: str, said: str = "") -> ProviderError:
        """Build the error for a read that was refused or made no sense."""
        said = self.http.scrub(said)[:300]
        if response.status in (401, 403):
            advice = f"Check {' and '.join(self.credential_settings())}."
            return ProviderError(f"{self.label} refused the credentials ({said or response.status}). {advice}")
        cause = "the answer made no sense" if response.ok else f"HTTP {response.status} {said}".strip()
        detail = f"Could not read {what} from {self.label}: {cause}."
        return Throttled(detail, response.retry_after) if response.status == 429 else ProviderError(detail)

    def credential_settings(self) -> tuple[str, ...]:
        return self.required_settings


def unlisted_outcome(status: int) -> Outcome:
    """Class a refusal whose code is new to us, at a provider that publishes its codes for a hopeless request.

    Nothing was sent, and the cause may be one that an operator can mend. So it stays open to a replay.
    """
    outcome = STATUS_OUTCOMES.get(status, Outcome.UNKNOWN)
    return Outcome.FIXABLE if outcome is Outcome.PERMANENT else outcome


def no_sender(setting: str) -> Answer:
    detail = f"This message has no sender, and {setting} is not set."
    return Answer(Outcome.FIXABLE, "no_sender", detail, isolated=True, unreached=True)
