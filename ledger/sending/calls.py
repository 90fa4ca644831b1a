"""Makes the provider calls that a committed book has allowed, and saves their outcomes."""

import logging
import time

from django.utils import timezone

from ledger import deadlines
from ledger.core.group_commit import DATABASE_TROUBLE, commit_insistently
from ledger.errors import Overloaded, Unrecorded
from ledger.models import Message
from ledger.providers.base import Answer, Outcome
from ledger.sending.dispatch import Call
from ledger.sending.settle import Result, settle

logger = logging.getLogger(__name__)

SAVING_PATIENCE = 30


def complete(call: Call) -> Message:
    result = perform(call)
    _log(result)
    try:
        [message] = commit_insistently(call.agent_id, settle, [result], patience=SAVING_PATIENCE)
    except (*DATABASE_TROUBLE, Overloaded) as error:
        raise Unrecorded(
            "The provider was called, but its answer could not be saved. "
            "Repeat the same call to learn the state; that cannot send a second message."
        ) from error
    return message


def perform(call: Call) -> Result:
    # A call takes at most half a lease. Starting later, it could land after a person had judged it lost.
    if timezone.now() > call.lease_until - deadlines.lease() / 2:
        return Result(call, None)
    started = time.monotonic()
    try:
        answer = call.provider.send(call.outbound)
    except Exception:
        logger.exception("adapter_failed", extra={"ids": {"message": call.outbound.message_id}})
        answer = Answer(Outcome.UNKNOWN, "internal_error", "smsguard failed during the call.", isolated=True)
    return Result(call, answer, round((time.monotonic() - started) * 1000))


def _log(result: Result) -> None:
    """Before the save, so that the log has the provider's id even if the database never gets it."""
    outbound, answer = result.call.outbound, result.answer
    fields = {
        "message": outbound.message_id,
        "attempt": outbound.attempt_id,
        "provider": result.call.provider.name,
        "outcome": answer.outcome if answer else "skipped",
        "provider_message_id": ascii(answer.message_ids[0][:255])[1:-1] if answer and answer.message_ids else None,
        "latency_ms": result.latency_ms,
    }
    logger.info("attempt", extra={"ids": fields})
