"""Makes the provider calls that a committed book has allowed, and saves their outcomes."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from django.utils import timezone

from ledger import deadlines
from ledger.core.group_commit import LONGEST_QUEUE_WAIT, submit_insistently
from ledger.errors import Unrecorded
from ledger.models import Message
from ledger.providers.base import Answer, Outcome
from ledger.sending.dispatch import Call
from ledger.sending.settle import Result, settle

logger = logging.getLogger(__name__)


_unsaved: set[Future[Any]] = set()


def complete(call: Call) -> Message:
    """Make the call, and return its message once the outcome is saved."""
    return _saved(save(perform(call)))


def complete_all(calls: Sequence[Call]) -> list[Message]:
    """Make the calls side by side, since they share a lease. One that cannot start is left to the worker."""
    saves: list[Future[Sequence[Message]]] = []
    threads = []
    for call in calls[1:]:
        thread = threading.Thread(target=partial(_perform_and_save, call, saves))
        try:
            thread.start()
            threads.append(thread)
        except RuntimeError:
            saves.append(save(Result(call, None)))
    _perform_and_save(calls[0], saves)
    for thread in threads:
        thread.join()
    return [_saved(future) for future in saves]


def _perform_and_save(call: Call, saves: list[Future[Sequence[Message]]]) -> None:
    saves.append(save(perform(call)))


def give_back(calls: Iterable[Call]) -> None:
    """Record that the calls will never be made, which puts their messages back in the queue."""
    for call in calls:
        save(Result(call, None))


def save(result: Result) -> Future[Sequence[Message]]:
    """Have the outcome saved, through any outage that this process outlives."""
    _log(result)
    return finish_before_exit(submit_insistently(result.call.agent_id, settle, [result]))


def _saved(future: Future[Sequence[Message]]) -> Message:
    try:
        return future.result(LONGEST_QUEUE_WAIT)[0]
    except TimeoutError:
        raise Unrecorded(
            "The provider was called, but its answer could not be saved yet. "
            "Repeat the same call to learn the state; that cannot send a second message."
        ) from None


def finish_before_exit[T](future: Future[T]) -> Future[T]:
    """Count a commit among those that `wait_until_saved` waits for, and log its failure."""
    _unsaved.add(future)
    future.add_done_callback(_forget)
    return future


def _forget(future: Future[Any]) -> None:
    _unsaved.discard(future)
    if future.exception():
        logger.error("outcome_not_saved", exc_info=future.exception())


def wait_until_saved(seconds: float) -> None:
    """Wait for this process's outcomes, which exist nowhere else, to be saved."""
    left = wait(_unsaved.copy(), max(0, seconds)).not_done
    if left:
        logger.error("outcomes_not_saved", extra={"ids": {"count": len(left)}})


def perform(call: Call) -> Result:
    """Call the provider, unless the lease is too far gone. Never raises."""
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
    """Log the outcome before it is saved, so that the provider's id is known even if the database never gets it."""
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
