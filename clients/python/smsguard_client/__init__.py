"""The client of smsguard: `Client(url, key).run("ticket-8842").send(purpose=..., to=..., text=...)`."""

from smsguard_client.answers import Answer, Event, Reply
from smsguard_client.blocking import Client, Run, Tools
from smsguard_client.client import AsyncClient, AsyncRun
from smsguard_client.tools import SEND_SMS, AsyncTools
from smsguard_client.transport import CallFailed
from smsguard_client.webhooks import BadWebhook, verify_webhook

__all__ = [
    "SEND_SMS",
    "Answer",
    "AsyncClient",
    "AsyncRun",
    "AsyncTools",
    "BadWebhook",
    "CallFailed",
    "Client",
    "Event",
    "Reply",
    "Run",
    "Tools",
    "verify_webhook",
]
