import os
import time

import httpx

UNCONFIRMED = "smsguard gave no answer, so this text may or may not have gone out. Calling again is safe."


def send_guarded(*, run_id: str, purpose: str, to: str, text: str, step_id: str | None = None) -> dict:
    """Send a text at most once. Repeating the request is safe, because its key stays the same."""
    body = {"run_id": run_id, "step_id": step_id, "purpose": purpose, "to": to, "text": text}
    headers = {"Authorization": f"Bearer {os.environ['SMSGUARD_KEY']}"}
    for pause in (0, 0.5, 1.5, 3):
        time.sleep(pause)
        try:
            response = httpx.post(f"{os.environ['SMSGUARD_URL']}/v1/sms/send", json=body, headers=headers, timeout=30)
            if response.status_code in (200, 400, 401, 413):
                return response.json()
            failure = f"HTTP {response.status_code}: {response.text[:300]}"
        except httpx.TransportError as error:
            failure = repr(error)
    return {"status": "unconfirmed", "detail": failure, "hint": UNCONFIRMED}
