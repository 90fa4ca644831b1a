from django.db import models
from django.utils import timezone

from ledger.models.agents import Agent
from ledger.models.messages import Message
from ledger.models.recipients import Reply


class FeedEntry(models.Model):
    """What an agent hears as an event. It holds nothing personal: that is read from its message or reply.

    Entries are numbered without gaps under the agent's lock, so a follower can neither miss nor repeat one.
    """

    # The other types are "message." and a state.
    REPLY_RECEIVED = "reply.received"
    OPTED_OUT = "recipient.opted_out"

    pk = models.CompositePrimaryKey("agent_id", "sequence")
    # No foreign key is checked: each check would cost every send, and a book writes these beside their rows.
    agent = models.ForeignKey(Agent, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    sequence = models.PositiveBigIntegerField()
    type = models.CharField(max_length=32)
    at = models.DateTimeField()
    message = models.ForeignKey(
        Message, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    reply = models.ForeignKey(
        Reply, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    # The message's code at that moment, or an opt-out's source.
    code = models.CharField(max_length=100, blank=True)

    class Meta:
        verbose_name_plural = "feed entries"

    def __str__(self) -> str:
        return f"{self.type} {self.sequence}"


class OwedOptOut(models.Model):
    """An opt-out that this message's agent has yet to hear of, because it was learned under another agent's lock."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="+", db_index=False)

    def __str__(self) -> str:
        return f"Opt-out of the recipient of {self.message_id}"


class Webhook(models.Model):
    """The address to which an agent's events are posted."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="webhook")
    url = models.CharField(max_length=2000)
    secret = models.CharField(max_length=100)
    set_at = models.DateTimeField(default=timezone.now)
    # The sequence number of the last entry that has been given a WebhookPost.
    position = models.PositiveBigIntegerField()
    # No worker takes it before this: one is posting to it, or it is resting after failures.
    free_at = models.DateTimeField(default=timezone.now)
    delivered_at = models.DateTimeField(null=True)
    # Set while no post succeeds.
    failing_since = models.DateTimeField(null=True)
    # When and why a post last failed, and when one was last given up.
    failed_at = models.DateTimeField(null=True)
    error = models.CharField(max_length=200, blank=True)
    gave_up_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Webhook of agent {self.agent_id}"


class WebhookPost(models.Model):
    """An event that its webhook has not taken yet. The row is deleted when it does."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="posts", db_index=False)
    sequence = models.PositiveBigIntegerField()
    # Empty once it has been given up. Only an operator's replay then makes it due.
    due_at = models.DateTimeField(null=True)
    give_up_at = models.DateTimeField()
    failures = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["webhook", "sequence"], name="webhook_post_once")]
        indexes = [models.Index(fields=["webhook", "due_at", "sequence"], name="webhook_post_due")]

    def __str__(self) -> str:
        return f"Post of entry {self.sequence}"
