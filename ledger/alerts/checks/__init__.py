"""What is worth telling a person: one check for each kind of alert."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from ledger.alerts.checks import agents, queues, services, spending
from ledger.alerts.trouble import Trouble
from ledger.states import State


class Check(NamedTuple):
    find: Callable[[datetime], Iterable[Trouble]]
    # For troubles that can end without anybody's doing, so that nobody goes looking for nothing.
    says_all_clear: bool = False


CHECKS = {
    "approvals": Check(queues.held),
    "expiring": Check(queues.expiring),
    "possible_opt_outs": Check(queues.possible_opt_outs),
    "dead_letters": Check(partial(queues.to_review, State.DEAD)),
    "unknowns": Check(partial(queues.to_review, State.UNKNOWN)),
    "expired": Check(partial(queues.to_review, State.EXPIRED)),
    "backlog": Check(agents.old_backlog, says_all_clear=True),
    "runaway": Check(agents.runaways),
    "near_limit": Check(spending.near_limits),
    "new_country": Check(spending.new_countries),
    "event_webhook": Check(agents.dead_webhooks, says_all_clear=True),
    "breaker": Check(services.open_breakers, says_all_clear=True),
    "undelivered": Check(services.undelivered),
    "suspended_tokens": Check(services.suspended_tokens),
    "denied_ids": Check(services.denied_ids),
    "doubled": Check(services.doubled_sends),
    "failing_job": Check(services.failing_jobs, says_all_clear=True),
}
