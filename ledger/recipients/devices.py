"""Push tokens: bound to one user and device, and dropped as soon as they are dead."""

from django.db.models import QuerySet
from django.utils import timezone

from ledger.core.book import open_book
from ledger.errors import Invalid, NotPossible
from ledger.models import Attempt, Device, Event
from ledger.providers.base import Answer, TokenVerdict

# One push calls all of a user's devices at once. Past this, the one registered longest ago is retired.
MOST_PER_USER = 20


def register(
    agent_id: int, *, user_id: str, device_id: str, platform: str, token: str, time_zone: str = ""
) -> tuple[Device, bool]:
    """Returns the device, and whether it is new."""
    with open_book(agent_id) as book:
        own = Device.objects.filter(agent_id=agent_id)
        holders = own.filter(token=token, token__gt="").exclude(user_id=user_id, device_id=device_id)
        _retire(holders, "token_moved")
        fresh = {
            "platform": platform,
            "token": token,
            "time_zone": time_zone,
            "status": Device.Status.LIVE,
            "cause": "",
        }
        device, created = own.update_or_create(
            agent_id=agent_id,
            user_id=user_id,
            device_id=device_id,
            defaults={**fresh, "registered_at": book.now, "changed_at": book.now},
        )
        if surplus := list(live(agent_id, user_id).values_list("id", flat=True)[MOST_PER_USER:]):
            _retire(own.filter(id__in=surplus), "too_many_devices")
    return device, created


def live(agent_id: int, user_id: str) -> QuerySet[Device]:
    return Device.objects.filter(agent_id=agent_id, user_id=user_id, status=Device.Status.LIVE).order_by(
        "-registered_at"
    )


def remove(agent_id: int, *, device_id: str, user_id: str | None = None) -> int:
    with open_book(agent_id):
        found = Device.objects.filter(agent_id=agent_id, device_id=device_id).exclude(status=Device.Status.RETIRED)
        if user_id is not None:
            found = found.filter(user_id=user_id)
        if found.count() > 1:
            raise Invalid("user_id", "Several users have a device with this id; add user_id to say whose.")
        return _retire(found, "removed")


def restore(device: Device, *, by: str, note: str = "") -> None:
    with open_book(device.agent_id) as book:
        suspended = Device.objects.filter(id=device.id, status=Device.Status.SUSPENDED)
        if not suspended.update(status=Device.Status.LIVE, cause="", changed_at=book.now):
            raise NotPossible("Only a suspended device can be restored; any other must register again.")
        Event.objects.create(
            kind=Event.Kind.DEVICE_RESTORED,
            actor=by,
            note=note,
            agent_id=device.agent_id,
            data={"device": device.id},
        )


def heed_verdict(attempt: Attempt, answer: Answer) -> None:
    """Called inside the agent's book. A token that was registered after the verdict's time is kept."""
    judged_at = min(answer.token_dead_since or attempt.started_at, attempt.started_at)
    device = Device.objects.filter(id=attempt.target, registered_at__lte=judged_at)
    if answer.token == TokenVerdict.DEAD:
        _retire(device.exclude(status=Device.Status.RETIRED), answer.code)
    else:
        device.filter(status=Device.Status.LIVE).update(
            status=Device.Status.SUSPENDED, cause=answer.code, changed_at=timezone.now()
        )


def _retire(devices: QuerySet[Device], cause: str) -> int:
    return devices.update(status=Device.Status.RETIRED, token="", cause=cause, changed_at=timezone.now())
