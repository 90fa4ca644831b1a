"""A person finds that a reply was no request to stop."""

from collections.abc import Collection

from ledger.actions import approve
from ledger.core.changes import Change
from ledger.models import Message, Reply
from ledger.recipients import opt_outs, possible_opt_outs
from ledger.states import Hold, State


def clear(shown: Collection[int], *, by: str, note: str = "") -> tuple[Reply, list[Change]]:
    """Clear these possible opt-outs, and release the texts that they held. Any that came since still holds them."""
    reply = possible_opt_outs.dismiss(shown, by=by, note=note)
    waiting = opt_outs.waiting_for([reply.number], sandbox=reply.sandbox)
    held = Message.objects.filter(id__in=waiting, state=State.HELD).values_list("id", "holds")
    held_by_this = [key for key, holds in held if Hold.POSSIBLE_OPT_OUT in (holds or ())]
    return reply, approve.reconsider(held_by_this, by=by)
