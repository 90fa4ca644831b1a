"""Sets what smsguard said against the providers' own record of what went out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from tests.crash.client import ON_ITS_WAY, number
from tests.crash.traffic import BUDGET, run_of

WENT_OUT = ("accepted", "delivered", "undelivered")


@dataclass
class Verdict:
    # Each of these lists the recipients or runs for which a promise was broken.
    duplicates: list
    lost: list
    budget_overruns: list
    false_answers: list
    states: Counter
    acceptances: Counter
    # By provider: texts that went out although their answer was never saved, and those still unknown at the end.
    unanswered: Counter
    unsettled: Counter
    # Recipients whose message is unknown although its last call never reached a provider. Only a kill excuses one.
    unreached_unknowns: list
    excused: bool = False
    # What the followers of the feed, and the webhooks, never heard.
    missed_in_feed: list = field(default_factory=list)
    missed_by_webhook: list = field(default_factory=list)

    @property
    def broken(self):
        promises = ["duplicates", "lost", "budget_overruns", "false_answers", "missed_in_feed", "missed_by_webhook"]
        if not self.excused:
            promises.append("unreached_unknowns")
        return {name: getattr(self, name) for name in promises}


def judge(count, heard, final, fakes, unanswered=()):
    """`heard` is every answer to a send; `final` is the ledger's last word on each message, in the same form.

    An unknown in `final` must come with its attempts. `unanswered` has the recipients whose acceptance a
    provider kept to itself.
    """
    went_out = defaultdict(list)
    for provider, fake in fakes.items():
        for sent in fake.accepted:
            went_out[f"+{sent.to.lstrip('+')}"].append((provider, sent))
    last = {word.answer["to"]: word.answer for word in final}
    spent = Counter(run_of(index) for index in range(count) if went_out.get(number(index)))
    sent_by = [(found[0][0], last[to]) for to, found in went_out.items() if to in last]
    return Verdict(
        duplicates=[to for to, found in went_out.items() if len(found) > 1],
        lost=sorted(_lost(count, heard, last)),
        budget_overruns=[run for run, used in spent.items() if used > BUDGET],
        false_answers=[
            word.answer for word in heard + final if not _is_true(word, went_out.get(word.answer["to"], []))
        ],
        states=Counter(answer["state"] for answer in last.values()),
        acceptances=Counter({provider: len(fake.accepted) for provider, fake in fakes.items()}),
        unanswered=Counter(name for name, answer in sent_by if _was_unanswered(name, answer, unanswered)),
        unsettled=Counter(name for name, answer in sent_by if answer["state"] == "unknown"),
        unreached_unknowns=_unreached_unknowns(last, fakes),
    )


def _was_unanswered(provider, answer, unanswered):
    """A request id comes only with the answer to the send itself. Vonage gives none, so its count may be low."""
    if provider == "vonage":
        return answer["to"] in unanswered or answer["state"] == "unknown"
    return not answer["request_id"]


def _unreached_unknowns(last, fakes):
    called_at = defaultdict(float)
    for fake in fakes.values():
        for call in fake.calls:
            to = f"+{call.to.lstrip('+')}"
            called_at[to] = max(called_at[to], call.time)
    return [
        to
        for to, answer in last.items()
        if answer["state"] == "unknown"
        and called_at[to] < datetime.fromisoformat(answer["attempts"][-1]["started_at"]).timestamp()
    ]


def _lost(count, heard, last):
    stranded = {to for to in map(number, range(count)) if to not in last or last[to]["state"] in ON_ITS_WAY}
    replaced = {word.answer["to"] for word in heard if word.answer["id"] != last.get(word.answer["to"], {}).get("id")}
    return stranded | replaced


def _is_true(word, acceptances):
    state, sends = word.answer["state"], [sent for _, sent in acceptances]
    if state in WENT_OUT:
        return any(sent.text == word.answer["text"] and sent.time <= word.answered_at for sent in sends)
    if state == "queued":
        return all(sent.time >= word.asked_at for sent in sends)
    # No person takes part, so a message that was held, dead or rejected must never go out.
    return state in ("sending", "unknown") or not sends
