from django.db import models
from django.utils import timezone


class DailyTotal(models.Model):
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.created_at)
