from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.values.quiet_hours import next_allowed

NY, LA = "America/New_York", "America/Los_Angeles"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("now", "zones", "start", "end", "expected"),
    [
        ("2026-06-01 20:59:59.5", ["UTC"], "21:00", "08:00", "2026-06-01 20:59:59.5"),
        ("2026-06-01 21:00", ["UTC"], "21:00", "08:00", "2026-06-02 08:00"),
        ("2026-06-01 08:00", ["UTC"], "21:00", "08:00", "2026-06-01 08:00"),
        ("2026-06-01 12:30:00.25", ["UTC"], "12:00", "14:00", "2026-06-01 14:00"),
        ("2026-06-01 02:00", [NY, LA], "21:00", "08:00", "2026-06-01 15:00"),
        ("2026-06-01 02:00", [], "21:00", "08:00", "2026-06-01 02:00"),
        ("2026-06-01 08:00", ["UTC"], "08:00", "08:00", "2026-06-01 08:00"),
        pytest.param("2026-03-08 04:00", [NY], "21:00", "08:00", "2026-03-08 12:00", id="short night"),
        pytest.param("2026-11-01 03:00", [NY], "21:00", "08:00", "2026-11-01 13:00", id="long night"),
        pytest.param("2026-03-08 04:00", [NY], "21:00", "02:30", "2026-03-08 07:00", id="end is skipped"),
        pytest.param("2026-11-01 06:10", [NY], "21:00", "01:30", "2026-11-01 06:30", id="end comes twice"),
        pytest.param("2026-11-01 05:45", [NY], "01:30", "08:00", "2026-11-01 06:00", id="start comes twice"),
    ],
)
def test_the_first_allowed_instant(now, zones, start, end, expected):
    assert next_allowed(utc(now), zones, time.fromisoformat(start), time.fromisoformat(end)) == utc(expected)


def test_zones_that_are_never_awake_together_give_none():
    assert next_allowed(utc("2026-06-01 12:00"), [NY, "Asia/Shanghai"], time(18), time(9)) is None


quarter_hours = st.builds(time, st.integers(0, 23), st.sampled_from([0, 15, 30, 45]))


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["2026-03-07", "2026-04-04", "2026-10-03", "2026-10-31"]),
    st.integers(0, 140),
    st.lists(st.sampled_from([NY, LA, "Australia/Lord_Howe", "Asia/Kathmandu"]), min_size=1, max_size=2),
    quarter_hours,
    quarter_hours,
)
def test_it_agrees_with_watching_the_clocks(day, offset, zones, start, end):
    def minutes_after_start(moment):
        return ((moment.hour - start.hour) * 60 + moment.minute - start.minute) % 1440

    ticks = [utc(day) + timedelta(minutes=15 * (offset + step)) for step in range(48 * 4 + 1)]
    allowed = (
        tick
        for tick in ticks
        if all(minutes_after_start(tick.astimezone(ZoneInfo(z))) >= minutes_after_start(end) for z in zones)
    )
    assert next_allowed(ticks[0], zones, start, end) == next(allowed, None)
