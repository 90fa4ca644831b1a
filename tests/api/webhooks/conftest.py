from tests.support.receipts import twilio, vonage  # noqa: F401
