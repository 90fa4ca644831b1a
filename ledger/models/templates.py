from django.db import models

from ledger.models.devices import Platform


class Template(models.Model):
    name = models.SlugField(max_length=200, unique=True)
    text = models.TextField()
    title = models.TextField(blank=True)
    platform = models.CharField(
        max_length=8, choices=Platform, blank=True, help_text="Push only to devices of this platform."
    )
    device_id = models.CharField(max_length=200, blank=True, help_text="Push only to this device.")
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name
