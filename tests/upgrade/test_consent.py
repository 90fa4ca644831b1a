from ledger.models import ConsentRecord, OptOut
from ledger.providers.webhooks import Inbound
from ledger.recipients import replies
from smsguard import startup
from tests.upgrade import old_ledger


def test_old_opt_outs_gain_a_history_and_start_still_lifts_only_a_stop(db):
    old_ledger.install()
    startup.prepare()
    standing = ConsentRecord.objects.filter(stands=True)
    same = ("digest", "sandbox", "source", "actor")
    assert sorted(standing.values_list(*same)) == sorted(OptOut.objects.values_list(*same))
    numbered = OptOut.objects.filter(sandbox=False).exclude(number="")
    before = dict(numbered.values_list("number", "source"))
    assert {"reply", "import"} <= set(before.values())

    for number in before:
        replies.receive("twilio", Inbound(f"SM{number}", number, "START", to="+12025550100"))

    assert set(numbered.values_list("number", flat=True)) == {one for one in before if before[one] != "reply"}
