"""What is known of one handset's consent, for its page."""

from typing import Any

from ledger import ids
from ledger.models import ConsentRecord
from ledger.recipients import opt_outs, possible_opt_outs


def overview(number: str) -> dict[str, Any]:
    """Return the context of the template console/opt_out_history.html."""
    return {
        "consent_number": number,
        "opt_outs": list(opt_outs.of_number(number).order_by("sandbox")),
        "has_possible_opt_out": possible_opt_outs.of_number(number).exists(),
        "consent_history": history(ids.number_digest(number)),
    }


def history(digest: str) -> list[ConsentRecord]:
    """Return every change to the handset's consent, the newest first."""
    return list(ConsentRecord.objects.filter(digest=digest).select_related("reply").order_by("-id"))
