"""Says what a comparison of totals found, and how sure that is."""

from collections.abc import Iterator

from django.conf import settings

from ledger.providers.reads import Usage
from ledger.reconcile import windows
from ledger.reconcile.call_groups import CallKind
from ledger.reconcile.expected import Expected
from ledger.reconcile.fit import SOME_OTHER_CALLS, Fit, could_hide
from ledger.reconcile.look_ups import LookUps
from ledger.reconcile.words import SOMETHING_ELSE, between, money, no_gap
from ledger.values.plurals import counted

# Closest first, each with the window that it reads.
type Readings = list[tuple[Fit, Expected]]


def agreement(usage: Usage, closest: Fit, hidden: int) -> str:
    allowed = between(closest.calls_low, closest.calls_high)
    return f"{no_gap(hidden)} It has {_bill(usage)}, and the ledger allows {allowed}."


def gap(usage: Usage, closest: Fit) -> str:
    size = ("at least " if closest.calls_low < closest.calls_high else "") + counted(abs(closest.calls_gap), "send")
    if closest.calls_gap > 0:
        return f"The bill has {size} that the ledger does not; {SOMETHING_ELSE}."
    if closest.calls_gap < 0:
        return f"The ledger has {size} that the bill does not."
    difference = money(abs(closest.cost_gap), usage.currency)
    if closest.cost_gap > 0:
        return (
            f"The bill costs at least {difference} more than the ledger's sends, though its count fits; "
            f"{SOMETHING_ELSE}, or the prices quoted were not those charged."
        )
    return f"The bill costs at least {difference} less than the prices quoted for the ledger's sends."


def notes(usage: Usage, readings: Readings, hidden: int, checked: LookUps) -> Iterator[str]:
    closest, expected = readings[0]
    yield f"The bill for {counted(usage.days, 'day')} has {_bill(usage)}, and lists {usage.failed_calls:,} as failed."
    allowed = between(closest.calls_low, closest.calls_high)
    yield (
        f"Closest reading: {windows.describe(closest.window, usage.days)}, counting {closest.counting}. The ledger "
        f"then has {counted(expected.certain.total(), 'certain send')} for "
        f"{money(expected.certain_cost, usage.currency)}, and allows {allowed} calls."
    )
    if expected.possible:
        doubts = ", ".join(f"{sends:,} {doubt}" for doubt, sends in sorted(expected.doubts().items()))
        yield f"Sends that may or may not be on the bill: {doubts}."
    unpriced = sum(sends for price, sends in expected.certain.items() if price.least < price.most)
    if usage.cost_micros is None:
        yield "The bill is not yet priced, so only the calls were compared."
    elif unpriced:
        yield f"Not yet priced in the ledger: {counted(unpriced, 'send')}. Their cost is bounded by their segments."
    if settings.SMSGUARD_BILL_LAG:
        yield f"An outside send of the last {settings.SMSGUARD_BILL_LAG:,g} s may not be on the bill yet."
    yield from _blind_spots(usage, readings, hidden)
    if checked.made:
        yield f"Looked up {counted(checked.made, 'id')} that the provider had never confirmed."
    if checked.left:
        yield f"Still unconfirmed: {counted(checked.left, 'id')}. One that was never sent could hide an outside send."


def _bill(usage: Usage) -> str:
    cost = "not yet priced" if usage.cost_micros is None else f"for {money(usage.cost_micros, usage.currency)}"
    return f"{counted(usage.calls, 'call')} {cost}"


def _blind_spots(usage: Usage, readings: Readings, hidden: int) -> Iterator[str]:
    if not readings[0][0].fits:
        if len({one.calls_gap > 0 for one, _ in readings if one.calls_gap and one.counting != SOME_OTHER_CALLS}) > 1:
            yield "The bill lies between two readings and fits neither, so the gap's size and direction are uncertain."
        return
    by_chance = max(could_hide(usage, expected) for _, expected in readings)
    if hidden:
        yield f"Up to {counted(hidden, 'outside send')} could be hiding among the uncertain ones."
    if by_chance > hidden:
        yield (
            f"If a narrower window is the true one, up to {counted(by_chance, 'outside send')} could be hiding, "
            "but only by making up the difference between the two windows."
        )
    if not by_chance:
        yield "Every send on the bill is accounted for: a single outside send would have shown."


def evidence(usage: Usage, readings: Readings) -> str:
    """Say how many calls with an unknown outcome went out, as far as every reading that fits agrees."""
    fitting = [(one, expected) for one, expected in readings if one.fits]
    exact = [(one, expected) for one, expected in fitting if one.counting != SOME_OTHER_CALLS]
    counts, unknowns = [], 0
    for one, expected in exact or fitting:
        own = expected.doubts()[CallKind.UNKNOWN]
        most = min(one.most_possible, own) if could_hide(usage, expected) else 0
        others = expected.doubts().total() - own
        counts += [min(max(one.fewest_possible - others, 0), most), most]
        unknowns = max(unknowns, own)
    if not unknowns:
        return ""
    fewest, most = min(counts), max(counts)
    calls = f"{counted(unknowns, 'call')} with an unknown outcome"
    if most == 0:
        finding = f"The totals suggest that none went out of the {calls}."
    elif fewest == unknowns:
        finding = f"The totals suggest that all went out of the {calls}, unless outside sends took their place."
    else:
        finding = f"The totals suggest that {between(fewest, most)} went out of the {calls}, and cannot say which."
    return f"{finding} This is evidence only; nothing was settled."
