from tests.smsguard.test_check import check  # noqa: F401
from tests.support.receipts import twilio, vonage  # noqa: F401
