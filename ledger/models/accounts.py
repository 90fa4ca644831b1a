from django.conf import settings
from django.db import models


class Account(models.Model):
    """How a console user logs in. A user without one has a password, and may choose a second factor."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    # Who they are at an OpenID provider. Both are empty for a password user.
    issuer = models.CharField(max_length=500, blank=True)
    subject = models.CharField(max_length=255, blank=True)
    needs_second_factor = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["issuer", "subject"], condition=~models.Q(subject=""), name="account_one_per_identity"
            )
        ]

    def __str__(self) -> str:
        return f"Account of user {self.user_id}"
