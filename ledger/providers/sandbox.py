"""The provider of test agents: no network and no state. Reserved recipients force each outcome."""

from typing import Self

from ledger.providers.base import Answer, Context, Outbound, Outcome, Provider, TokenVerdict
from ledger.providers.reads import Delivery, ReadsReceipts, Receipt

PERMANENT_NUMBER = "+12025550191"
RETRY_FOREVER_NUMBER = "+12025550192"
RETRY_ONCE_NUMBER = "+12025550193"
FIXABLE_NUMBER = "+12025550194"
CONFIG_NUMBER = "+12025550195"
UNKNOWN_NUMBER = "+12025550196"
OPTED_OUT_NUMBER = "+12025550197"
UNDELIVERED_NUMBER = "+12025550198"

DEAD_TOKEN_PREFIX = "unregistered"
SUSPECT_TOKEN_PREFIX = "suspect"
RETRY_ONCE_TOKEN_PREFIX = "busy"
UNKNOWN_TOKEN_PREFIX = "unknown"

# An id carries its message's fate, so that any process can give the receipt.
DELIVERED_ID = "sbx_d_"
UNDELIVERED_ID = "sbx_u_"


def _forced(outcome: Outcome, code: str, detail: str, token: TokenVerdict | None = None) -> Answer:
    # Isolated, so that one agent's rehearsal of a failure never stops the sandbox for the others.
    detail = f"Sandbox: {detail}."
    return Answer(outcome, code, detail, isolated=True, opted_out=code == "opted_out", token=token)


BUSY = _forced(Outcome.RETRY, "rate_limited", "the provider is busy")
LOST = _forced(Outcome.UNKNOWN, "timeout", "the provider did not answer in time")

NUMBER_ANSWERS = {
    PERMANENT_NUMBER: _forced(Outcome.PERMANENT, "invalid_recipient", "this number cannot receive texts"),
    RETRY_FOREVER_NUMBER: BUSY,
    FIXABLE_NUMBER: _forced(Outcome.FIXABLE, "destination_not_enabled", "this destination is not enabled"),
    CONFIG_NUMBER: _forced(Outcome.CONFIG, "insufficient_credit", "the account has no credit"),
    UNKNOWN_NUMBER: LOST,
    OPTED_OUT_NUMBER: _forced(Outcome.PERMANENT, "opted_out", "this person has replied STOP"),
}
TOKEN_ANSWERS = {
    DEAD_TOKEN_PREFIX: _forced(Outcome.PERMANENT, "Unregistered", "the app is gone", TokenVerdict.DEAD),
    SUSPECT_TOKEN_PREFIX: _forced(
        Outcome.FIXABLE, "BadDeviceToken", "the token is not for this app", TokenVerdict.SUSPECT
    ),
    UNKNOWN_TOKEN_PREFIX: LOST,
}


class Sandbox(Provider, ReadsReceipts):
    name = "sandbox"
    label = "Sandbox"
    required_settings = ()
    poll_rate = 200

    @classmethod
    def configure(cls, context: Context) -> Self:
        return cls()

    def send(self, outbound: Outbound) -> Answer:
        fate = UNDELIVERED_ID if outbound.to == UNDELIVERED_NUMBER else DELIVERED_ID
        return _refusal(outbound) or Answer(
            Outcome.ACCEPTED,
            message_ids=(fate + outbound.attempt_id.hex,),
            request_id=f"sbx_req_{outbound.attempt_id.hex[-16:]}",
            provider_state="queued",
            cost_micros=0,
        )

    def ping(self) -> None:
        """The sandbox is always up."""

    def receipt(self, message_id: str) -> Receipt | None:
        if message_id.startswith(UNDELIVERED_ID):
            return Receipt(message_id, Delivery.UNDELIVERED, "undelivered", "unreachable", cost_micros=0)
        if message_id.startswith(DELIVERED_ID):
            return Receipt(message_id, Delivery.DELIVERED, "delivered", cost_micros=0)
        return None


def _refusal(outbound: Outbound) -> Answer | None:
    if outbound.to.startswith(RETRY_ONCE_TOKEN_PREFIX) or outbound.to == RETRY_ONCE_NUMBER:
        return None if outbound.earlier_calls else BUSY
    by_token = (answer for prefix, answer in TOKEN_ANSWERS.items() if outbound.to.startswith(prefix))
    return next(by_token, NUMBER_ANSWERS.get(outbound.to))
