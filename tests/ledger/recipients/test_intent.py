from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.recipients.intent.reader import Intent, read
from tests.support.labelled_replies import labelled


def test_each_kind_of_reply_is_read_as_labelled():
    readings = [(text, label, read(text).value) for label, text in labelled("replies_tuned_on.txt")]

    # To suppress on a likely request is right too.
    assert [one for one in readings if one[1] != one[2] and one[1:] != ("likely", "opt_out")] == []
    assert len(readings) > 150


def test_replies_by_another_author_meet_the_goal():
    readings = Counter((label, read(text)) for label, text in labelled("replies_unseen.txt"))
    stopped = readings["stop", Intent.OPT_OUT] + readings["stop", Intent.LIKELY]

    assert stopped >= 0.95 * (stopped + readings["stop", Intent.ORDINARY]) > 100
    assert readings["ordinary", Intent.LIKELY] < 0.01 * readings["ordinary", Intent.ORDINARY]
    assert readings["ordinary", Intent.OPT_OUT] == 0


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.text(max_size=40))
def test_a_stop_on_a_line_of_its_own_counts_whatever_follows(signature):
    assert read(f"STOP\n{signature}") in (Intent.OPT_OUT, Intent.LIKELY)
    assert read(f"Liked “{signature} STOP”") == Intent.ORDINARY
