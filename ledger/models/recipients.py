from django.db import models
from django.utils import timezone

from ledger.models.agents import Agent
from ledger.models.messages import Message


class OptOut(models.Model):
    """A handset that no agent may text. Test agents heed both lists and write only to the sandbox's."""

    class Source(models.TextChoices):
        CONSOLE = "console"
        IMPORT = "import"
        PROVIDER = "provider"
        REPLY = "reply"

    # ledger.ids.number_digest. It outlives `number`, which erasure empties.
    digest = models.CharField(max_length=64)
    number = models.CharField(max_length=20, blank=True)
    sandbox = models.BooleanField(default=False)
    source = models.CharField(max_length=12, choices=Source)
    actor = models.CharField(max_length=200)
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = "opt-out"
        constraints = [models.UniqueConstraint(fields=["digest", "sandbox"], name="opt_out_once")]

    def __str__(self) -> str:
        return self.number or "An erased number"


class Reply(models.Model):
    """A text that a recipient sent to us."""

    provider = models.CharField(max_length=20)
    provider_message_id = models.CharField(max_length=255)
    number = models.CharField(max_length=20, db_index=True)
    text = models.TextField(blank=True)
    received_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Which of our numbers got it.
    to = models.CharField(max_length=200, blank=True)
    sandbox = models.BooleanField(default=False)
    # Set when it belongs to an agent: the id that the agent knows it by, and the text of ours that it answers.
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="replies")
    public_id = models.UUIDField(null=True, unique=True)
    message = models.ForeignKey(Message, models.PROTECT, null=True, related_name="replies")

    class Meta:
        verbose_name_plural = "replies"
        constraints = [models.UniqueConstraint(fields=["provider_message_id", "provider"], name="reply_once")]

    def __str__(self) -> str:
        return self.provider_message_id


class PossibleOptOut(models.Model):
    """A reply that may be a request to stop. While the row exists, texts to that handset are held."""

    # ledger.ids.number_digest.
    digest = models.CharField(max_length=64, db_index=True)
    sandbox = models.BooleanField(default=False)
    reply = models.OneToOneField(Reply, models.CASCADE, related_name="possible_opt_out")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = "possible opt-out"

    def __str__(self) -> str:
        return f"Possible opt-out in reply {self.reply_id}"
