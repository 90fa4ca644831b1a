"""Turns a failed send into an answer, so that a model reads what happened instead of meeting an exception."""

from smsguard_client.answers import Answer
from smsguard_client.transport import CallFailed, logger

_UNCONFIRMED = (
    "This message may or may not have gone out, because smsguard did not confirm it. Repeating the same call is safe."
)
_BAD_FIELD = "This call sent nothing. Mend what detail names, and call again."
_NOT_SENT = "This call sent nothing; detail says why. Repeating it later is safe. Tell a person if it still fails."


def as_answer(error: CallFailed) -> Answer:
    if error.unconfirmed:
        status, hint = "unconfirmed", _UNCONFIRMED
    else:
        status, hint = "not_sent", _BAD_FIELD if error.field else _NOT_SENT
    # The detail may quote a number or a text, which do not belong in a log.
    logger.warning("A send through smsguard ended as %s (%s).", status, error.code)
    return Answer(status=status, code=error.code, detail=error.detail, field=error.field, hint=hint)
