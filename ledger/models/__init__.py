from ledger.models.agents import Agent, ApiKey, Tally
from ledger.models.alerts import Alert, Notice
from ledger.models.attempts import Attempt, Part
from ledger.models.devices import Device
from ledger.models.events import Event
from ledger.models.feed import FeedEntry
from ledger.models.messages import Message, Run
from ledger.models.operations import Breaker, Installation, Job, PollTurn, Worker
from ledger.models.recipients import OptOut, PossibleOptOut, Reply
from ledger.models.reconciliations import Discrepancy, Reconciliation
from ledger.models.templates import Template
from ledger.models.totals import DailyTotal
from ledger.models.webhooks import WebhookRefusal

__all__ = [
    "Agent",
    "Alert",
    "ApiKey",
    "Attempt",
    "Breaker",
    "DailyTotal",
    "Device",
    "Discrepancy",
    "Event",
    "FeedEntry",
    "Installation",
    "Job",
    "Message",
    "Notice",
    "OptOut",
    "Part",
    "PollTurn",
    "PossibleOptOut",
    "Reconciliation",
    "Reply",
    "Run",
    "Tally",
    "Template",
    "WebhookRefusal",
    "Worker",
]
