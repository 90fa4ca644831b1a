"""What an agent's call came to, from which its answer is made."""

from dataclasses import dataclass, field

from ledger.models import Message, Run
from ledger.sending.dispatch import Call


@dataclass(slots=True)
class Decision:
    message: Message
    run: Run
    paused: bool = False
    repeat: bool = False
    text_differs: bool = False
    # A repeat of a push that asks for a device or platform which the first did not cover.
    devices_differ: bool = False
    # The call had `replaces`, and came too late: nothing new was made.
    not_replaced: bool = False
    # False for a call whose message was never written: one past the bounds, or to an erased person who opted out.
    stored: bool = True
    calls: list[Call] = field(default_factory=list)
    # The run's budget as this call left it. Later calls in the same transaction go on to change `run`.
    budget_used: int = field(init=False)
    budget_limit: int = field(init=False)

    def __post_init__(self) -> None:
        self.budget_used, self.budget_limit = self.run.used, self.run.limit
