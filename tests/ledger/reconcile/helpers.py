from ledger.models import Alert
from ledger.reconcile.run import reconcile_all


def reconcile():
    [report] = reconcile_all()
    return report


def alerts(kind="bill_gap"):
    return Alert.objects.filter(kind=kind).count()


def send(caller, count=1, **fields):
    return [caller.send_another(**fields) for _ in range(count)]


def said(report):
    return " ".join([report.summary, *report.notes, report.evidence])


def forget(fake, sent):
    """The provider gave an id, and has no trace of the message."""
    fake.accepted.remove(fake.by_id.pop(sent.id))
