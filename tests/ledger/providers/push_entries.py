"""The push adapters' entries in the contract suite: see tests.ledger.providers.entry.Entry."""

from ledger.providers.apns import Apns
from ledger.providers.base import Outcome
from ledger.providers.fcm import Fcm
from tests.fakes.apns import FakeApns
from tests.fakes.fcm import FakeFcm
from tests.fakes.script import refuse
from tests.ledger.providers.entry import Entry

APNS_TOKEN = "5f" * 32
FCM_TOKEN = "dQw4-device:APA91b_registration"

ENTRIES = [
    Entry(
        Apns,
        FakeApns,
        {
            Outcome.RETRY: refuse("TooManyRequests"),
            Outcome.PERMANENT: refuse("Unregistered"),
            Outcome.CONFIG: refuse("InvalidProviderToken"),
        },
        to=APNS_TOKEN,
        id_in_body=False,
    ),
    Entry(
        Fcm,
        FakeFcm,
        {
            Outcome.RETRY: refuse("QUOTA_EXCEEDED"),
            Outcome.PERMANENT: refuse("UNREGISTERED"),
            Outcome.FIXABLE: refuse("SENDER_ID_MISMATCH"),
            Outcome.CONFIG: refuse("PERMISSION_DENIED"),
        },
        to=FCM_TOKEN,
    ),
]
