from django.db import models
from django.utils import timezone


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

    class Meta:
        verbose_name_plural = "replies"
        constraints = [models.UniqueConstraint(fields=["provider_message_id", "provider"], name="reply_once")]

    def __str__(self) -> str:
        return self.provider_message_id
