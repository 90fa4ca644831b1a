"""What the push adapters share: the notification on the wire, and its size limit."""

from typing import Any
from uuid import UUID

import orjson

# Bytes. APNs and FCM have the same limit.
MAX_PAYLOAD = 4096
# Seconds. FCM refuses to keep a message for longer than four weeks.
_LONGEST_TTL = 28 * 24 * 3600
_TEN_DIGIT_TIMESTAMP = 10**9


def payload_size(title: str, text: str) -> int:
    """Count the bytes that this notification takes at whichever service needs more. A token is not payload."""
    fcm = fcm_message(title, text, UUID(int=0), ttl=_LONGEST_TTL, expiry=_TEN_DIGIT_TIMESTAMP)
    return max(len(orjson.dumps(payload)) for payload in (apns_payload(title, text), fcm))


def apns_payload(title: str, text: str) -> dict[str, Any]:
    return {"aps": {"alert": _alert(title, text), "sound": "default"}}


def apns_delivery_headers(message_id: UUID, expiry: int) -> dict[str, str]:
    """Under one collapse id a device shows one notification, however many tries reached it."""
    return {"apns-collapse-id": str(message_id), "apns-expiration": str(expiry)}


def fcm_message(title: str, text: str, message_id: UUID, *, ttl: int, expiry: int) -> dict[str, Any]:
    """Build an FCM message, less its target. The token may belong to an Android or an Apple device."""
    return {
        "notification": _alert(title, text),
        # Android ignores collapse_key for notifications; a tag replaces the one already shown.
        "android": {"ttl": f"{min(max(ttl, 0), _LONGEST_TTL)}s", "notification": {"tag": str(message_id)}},
        # An iPhone is silent unless it is asked for a sound.
        "apns": {"headers": apns_delivery_headers(message_id, expiry), "payload": {"aps": {"sound": "default"}}},
    }


def _alert(title: str, text: str) -> dict[str, str]:
    return {"title": title, "body": text} if title else {"body": text}
