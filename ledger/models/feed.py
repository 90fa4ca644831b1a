from django.db import models

from ledger.models.agents import Agent
from ledger.models.messages import Message
from ledger.models.recipients import Reply


class FeedEntry(models.Model):
    """What an agent hears as an event. It holds nothing personal: that is read from its message or reply.

    Entries are numbered without gaps under the agent's lock, so a follower can neither miss nor repeat one.
    """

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
    # The message's code at that moment.
    code = models.CharField(max_length=100, blank=True)

    class Meta:
        verbose_name_plural = "feed entries"

    def __str__(self) -> str:
        return f"{self.type} {self.sequence}"
