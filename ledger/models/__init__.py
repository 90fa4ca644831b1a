from ledger.models.accounts import Account
from ledger.models.agents import Agent, AgentCountry, ApiKey, Tally
from ledger.models.alerts import Alert, Notice
from ledger.models.attempts import Attempt, Part
from ledger.models.devices import Device
from ledger.models.events import Event
from ledger.models.feed import FeedEntry, OwedOptOut, Webhook, WebhookPost
from ledger.models.messages import Message, Run
from ledger.models.operations import Breaker, Installation, Job, PollTurn, Worker
from ledger.models.recipients import ConsentRecord, OptOut, PossibleOptOut, Reply, ReplyPart
from ledger.models.reconciliations import Discrepancy, Reconciliation
from ledger.models.templates import Template
from ledger.models.totals import DailyTotal
from ledger.models.webhooks import WebhookRefusal

__all__ = [
    "Account",
    "Agent",
    "AgentCountry",
    "Alert",
    "ApiKey",
    "Attempt",
    "Breaker",
    "ConsentRecord",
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
    "OwedOptOut",
    "Part",
    "PollTurn",
    "PossibleOptOut",
    "Reconciliation",
    "Reply",
    "ReplyPart",
    "Run",
    "Tally",
    "Template",
    "Webhook",
    "WebhookPost",
    "WebhookRefusal",
    "Worker",
]
