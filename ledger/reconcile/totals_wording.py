"""Says what a comparison of totals found, and how sure that is."""

from collections.abc import Iterator

from django.conf import settings

from ledger.providers.reads import Usage
from ledger.reconcile import windows
from ledger.reconcile.expected import Doubt, Expected
from ledger.reconcile.fit import Counting, Fit, rounding, try_readings
from ledger.reconcile.look_ups import LookUps
from ledger.reconcile.words import SOMETHING_ELSE, between, money
from ledger.values.plurals import counted


def agreement(usage: Usage, best: Fit) -> str:
    return (
        f"The bill agrees with the ledger: it has {_bill(usage)}, "
        f"and the ledger allows {between(best.calls_low, best.calls_high)}."
    )


def gap(usage: Usage, fits: list[Fit]) -> str:
    best = fits[0]
    size = ("at least " if best.calls_low < best.calls_high else "") + counted(abs(best.calls_gap), "send")
    if best.calls_gap > 0:
        return f"The bill has {size} that the ledger does not; {SOMETHING_ELSE}."
    if best.calls_gap < 0:
        return f"The ledger has {size} that the bill does not."
    difference = money(abs(best.cost_gap), usage.currency)
    if best.cost_gap > 0:
        return (
            f"The bill costs at least {difference} more than the ledger's sends, though its count fits; "
            f"{SOMETHING_ELSE}, or the prices quoted were not those charged."
        )
    return f"The bill costs at least {difference} less than the prices quoted for the ledger's sends."


def explanation(headroom: int) -> str:
    more = counted(headroom + 1, "more send")
    return (
        f"An earlier explanation covers this gap, which would have shown again with {more} at most. "
        "A new send that merely replaces one that has aged out shows when the explanation lapses."
    )


def notes(usage: Usage, expected: Expected, fits: list[Fit], checked: LookUps) -> list[str]:
    return [
        *_comparison(usage, expected, fits[0]),
        *_uncertainty(usage, expected),
        *_blind_spots([fit for fit in fits if not fit.ruled_out]),
        *_checks(usage, expected, fits, checked),
    ]


def _bill(usage: Usage) -> str:
    cost = "not yet priced" if usage.cost_micros is None else f"for {money(usage.cost_micros, usage.currency)}"
    return f"{counted(usage.calls, 'call')} {cost}"


def _comparison(usage: Usage, expected: Expected, best: Fit) -> Iterator[str]:
    yield f"The bill for {counted(usage.days, 'day')} has {_bill(usage)}, and lists {usage.failed_calls:,} as failed."
    window = windows.describe(best.window, usage.days)
    yield (
        f"Closest reading: {window[0].lower()}{window[1:]}, counting {best.counting}. The ledger then has "
        f"{counted(expected.certain.total(), 'certain send')} for {money(expected.certain_cost, usage.currency)}, "
        f"and allows {between(best.calls_low, best.calls_high)} calls."
    )


def _uncertainty(usage: Usage, expected: Expected) -> Iterator[str]:
    if doubts := [f"{expected.doubts[doubt]:,} {doubt}" for doubt in Doubt if expected.doubts[doubt]]:
        yield f"Sends that may or may not be on the bill: {', '.join(doubts)}."
    if usage.cost_micros is None:
        yield "The bill is not yet priced, so only the calls were compared."
    elif unpriced := expected.certain[None]:
        yield f"Not yet priced in the ledger: {counted(unpriced, 'send')}. The cost has no upper limit until then."
    if settings.SMSGUARD_BILL_LAG:
        yield f"An outside send of the last {settings.SMSGUARD_BILL_LAG:,g} s may not be on the bill yet."


def _blind_spots(live: list[Fit]) -> Iterator[str]:
    if not (fitting := [fit for fit in live if fit.fits]):
        if len({fit.calls_gap > 0 for fit in live if fit.calls_gap and fit.counting != Counting.SOME}) > 1:
            yield "The bill lies between two readings and fits neither, so the gap's size and direction are uncertain."
        return
    hidden, by_chance = max(fit.could_hide for fit in fitting), max(fit.could_hide for fit in live)
    if hidden:
        yield f"Up to {counted(hidden, 'outside send')} could be hiding among the uncertain ones."
    if by_chance > hidden:
        yield (
            f"If a narrower reading is the true one, up to {counted(by_chance, 'outside send')} could be hiding, "
            "but only by making up the difference between the two readings."
        )
    if not by_chance:
        yield "Every send on the bill is accounted for: a single outside send would have shown."


def _checks(usage: Usage, expected: Expected, fits: list[Fit], checked: LookUps) -> Iterator[str]:
    if (strange := usage.failed_calls - expected.possible_failures) > 0:
        yield f"The bill lists {counted(strange, 'failed call')} more than the ledger can account for."
    if ruled_out := {fit.name for fit in fits if fit.ruled_out}:
        yield f"Earlier bills rule out {len(ruled_out)} of the {len({fit.name for fit in fits})} readings."
    if checked.made:
        yield f"Looked up {counted(checked.made, 'id')} that the provider had never confirmed."
    if checked.left:
        yield f"Still unconfirmed: {counted(checked.left, 'id')}. One that was never sent could hide an outside send."


def evidence(usage: Usage, expectations: list[Expected], fits: list[Fit]) -> str:
    """Only what every reading that fits agrees on."""
    fitting = [fit for fit in fits if fit.fits and not fit.ruled_out]
    names = {fit.name for fit in fitting if fit.counting != Counting.SOME} or {fit.name for fit in fitting}
    shares = [
        _unknowns_billed(usage, expected, fit)
        for expected in expectations
        for fit in try_readings(usage, [expected])
        if fit.fits and fit.name in names
    ]
    if not any(unknowns for _, _, unknowns in shares):
        return ""
    fewest, most, unknowns = min(s[0] for s in shares), max(s[1] for s in shares), max(s[2] for s in shares)
    calls = f"{counted(unknowns, 'call')} with an unknown outcome"
    if most == 0:
        finding = f"The totals suggest that none went out of the {calls}."
    elif fewest == unknowns:
        finding = f"The totals suggest that all went out of the {calls}, unless outside sends took their place."
    else:
        finding = f"The totals suggest that {between(fewest, most)} went out of the {calls}, and cannot say which."
    return f"{finding} This is evidence only; nothing was settled."


def _unknowns_billed(usage: Usage, expected: Expected, fit: Fit) -> tuple[int, int, int]:
    """The fewest and the most, and out of how many."""
    unknowns = expected.doubts[Doubt.UNKNOWN]
    if usage.cost_micros is not None and usage.cost_micros - expected.certain_cost <= rounding(usage.cost_micros):
        return 0, 0, unknowns
    others = expected.possible.total() - unknowns
    return max(fit.fewest_possible - others, 0), min(fit.most_possible, unknowns), unknowns
