"""The periodic job. It takes no agent's lock and writes only alerts, so it cannot affect a send."""

from django.utils import timezone

from ledger.alerts import deliver, watch
from ledger.alerts.checks import CHECKS
from ledger.jobs import cluster_state


def raise_and_deliver() -> None:
    faults = []
    for kind in CHECKS:
        if cluster_state.stopping.value:
            return
        try:
            watch.follow(kind, timezone.now())
        except Exception as fault:
            # One broken check must not silence the others, nor the alert that this job is failing.
            faults.append(fault)
    watch.tidy(timezone.now())
    watch.tell(timezone.now())
    deliver.deliver_due()
    if faults:
        raise faults[0]
