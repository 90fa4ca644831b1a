"""An agent's view of a real server."""

import httpx

ON_ITS_WAY = ("queued", "sending")


def number(index):
    return f"+1202{3_000_000 + index}"


class Client(httpx.Client):
    def __init__(self, url, key):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False)

    def call(self, path, body):
        return self.post(path, json=body).raise_for_status().json()

    def text(self, to, **fields):
        body = {"run_id": f"run-{to}", "purpose": "notify", "to": to, "text": "Your ticket is escalated."}
        return self.call("/v1/sms/send", body | fields)

    def push(self, user_id, **fields):
        return self.call("/v1/push/send", {"run_id": "run", "purpose": "notify", "user_id": user_id} | fields)

    def register(self, user_id, platform, token):
        self.call("/v1/devices", {"user_id": user_id, "device_id": token[:20], "platform": platform, "token": token})

    def look(self, answer):
        return self.get(f"/v1/messages/{answer['id']}").raise_for_status().json()

    def messages(self, **filters):
        found, query = [], {"limit": 100, **filters}
        while True:
            page = self.get("/v1/messages", params=query).raise_for_status().json()
            found += page["results"]
            if not page["next_cursor"]:
                return found
            query["cursor"] = page["next_cursor"]

    def is_drained(self):
        # In this order and twice, since a message moves back and forth between the two.
        return not any(self.messages(state=state) for state in ON_ITS_WAY * 2)
