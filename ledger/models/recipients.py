from django.db import models
from django.utils import timezone

from ledger.models.agents import Agent
from ledger.models.messages import Message


class OptOut(models.Model):
    """A handset that no agent may text. Test agents heed both lists and write only to the sandbox's.

    The row describes the first request. ConsentRecord has every one.
    """

    class Source(models.TextChoices):
        CONSOLE = "console"
        IMPORT = "import"
        AGENT = "agent"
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
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="replies", db_index=False)
    public_id = models.UUIDField(null=True, unique=True)
    # The number of its entry in that agent's feed, which orders the agent's replies.
    sequence = models.PositiveBigIntegerField(null=True)
    message = models.ForeignKey(Message, models.PROTECT, null=True, related_name="replies")

    class Meta:
        verbose_name_plural = "replies"
        constraints = [models.UniqueConstraint(fields=["provider_message_id", "provider"], name="reply_once")]
        indexes = [models.Index(fields=["agent", "sequence"], name="reply_agent")]

    def __str__(self) -> str:
        return self.provider_message_id


class ReplyPart(models.Model):
    """One piece of a long reply. Joining empties its number and text; the row stays, so that a replay is known."""

    provider = models.CharField(max_length=20)
    provider_message_id = models.CharField(max_length=255)
    number = models.CharField(max_length=20, blank=True, db_index=True)
    to = models.CharField(max_length=200, blank=True)
    # The same for every piece of one reply. Handsets use a reference again after a while.
    reference = models.CharField(max_length=255)
    position = models.PositiveSmallIntegerField()
    total = models.PositiveSmallIntegerField()
    text = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)
    received_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider_message_id", "provider"], name="reply_part_once")]

    def __str__(self) -> str:
        return f"Part {self.position} of {self.total}"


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


class ConsentRecord(models.Model):
    """One step in the history of a handset's consent. An OptOut exists while any of its requests stands."""

    class Kind(models.TextChoices):
        OPTED_OUT = "opted_out", "Opted out"
        LIFTED = "lifted", "Opt-out lifted"
        START_IGNORED = "start_ignored", "Replied START, and the opt-out still stands"
        POSSIBLE = "possible", "Possible opt-out"
        CLEARED = "cleared", "Possible opt-out cleared"

    # ledger.ids.number_digest.
    digest = models.CharField(max_length=64, db_index=True)
    sandbox = models.BooleanField(default=False)
    kind = models.CharField(max_length=16, choices=Kind)
    at = models.DateTimeField(default=timezone.now)
    source = models.CharField(max_length=12, choices=OptOut.Source)
    actor = models.CharField(max_length=200)
    note = models.TextField(blank=True)
    # For a reply or a provider's block: where it happened. Either is empty where that is not known.
    provider = models.CharField(max_length=20, blank=True)
    our_number = models.CharField(max_length=200, blank=True)
    reply = models.ForeignKey(Reply, models.PROTECT, null=True, related_name="+", db_index=False)
    # Set on a request to stop that nothing has lifted yet.
    stands = models.BooleanField(default=False)
    # Set where the provider blocks the number too, as it does after one of its own keywords.
    blocked_by_provider = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.get_kind_display()
