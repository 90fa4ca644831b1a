from datetime import UTC, datetime, timedelta


class Clock:
    """Moves `django.utils.timezone.now()` in this process. Time keeps running between moves."""

    def __init__(self, monkeypatch):
        self.offset = timedelta()
        clock = self

        class Shifted(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + clock.offset

        monkeypatch.setattr("django.utils.timezone.datetime", Shifted)

    def now(self):
        return datetime.now(UTC) + self.offset

    def advance(self, seconds=0, **more):
        self.offset += timedelta(seconds=seconds, **more)

    def set(self, moment):
        self.offset = moment - datetime.now(UTC)
