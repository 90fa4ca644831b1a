import json

from guarded_sms import send_guarded

SEND_SMS = {
    "name": "send_sms",
    "description": "Text one phone, given with its country code. Each person gets one text. Follow the answer's hint.",
    "parameters": {
        "type": "object",
        "properties": {"to": {"type": "string"}, "text": {"type": "string"}},
        "required": ["to", "text"],
    },
}


def run_send_sms(arguments: dict, ticket: str) -> str:
    """The result of the model's call. Only `to` and `text` are taken from it, whatever else it adds."""
    answer = send_guarded(run_id=ticket, purpose="escalation", to=arguments.get("to"), text=arguments.get("text"))
    return json.dumps(answer)
