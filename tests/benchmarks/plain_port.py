"""The baseline: the usual dedupe wrapper, ported to Django as a team would first write it.

DRF, the ORM, stock middleware and persistent connections, served by gunicorn with threads. It has no
authentication, attempt log or further guard, and it keeps the wrapper's faults.
"""

import hashlib
import os
import re
import threading

import django
import environ
import httpx
from django.conf import settings

settings.configure(
    SECRET_KEY="baseline",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": environ.Env.db_url_config(os.environ["DATABASE_URL"]) | {"CONN_MAX_AGE": None}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "rest_framework"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ],
)
django.setup()

from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.urls import path  # noqa: E402
from rest_framework import serializers  # noqa: E402
from rest_framework.response import Response  # noqa: E402
from rest_framework.views import APIView  # noqa: E402

MAX_SENDS_PER_RUN = 5
per_thread = threading.local()


class AgentSms(models.Model):
    dedupe_key = models.CharField(max_length=32, primary_key=True)
    run_id = models.CharField(max_length=200, db_index=True)
    recipient = models.CharField(max_length=32)
    state = models.CharField(max_length=20)
    message_id = models.CharField(max_length=100, blank=True)
    request_id = models.CharField(max_length=100, blank=True)

    class Meta:
        app_label = "plain"

    def __str__(self):
        return self.dedupe_key


class SendSerializer(serializers.Serializer):
    run_id = serializers.CharField()
    step_id = serializers.CharField()
    purpose = serializers.CharField()
    to = serializers.CharField()
    text = serializers.CharField()
    sender = serializers.CharField(required=False)


class Send(APIView):
    def post(self, request):
        form = SendSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        data = form.validated_data
        parts = "\0".join(data[name] for name in ("run_id", "step_id", "purpose", "to"))
        key = hashlib.sha256(parts.encode()).hexdigest()[:32]
        if AgentSms.objects.filter(run_id=data["run_id"]).count() >= MAX_SENDS_PER_RUN:
            return Response({"status": "budget_exhausted", "limit": MAX_SENDS_PER_RUN})
        claim = {"run_id": data["run_id"], "recipient": data["to"], "state": "claimed"}
        row, created = AgentSms.objects.get_or_create(dedupe_key=key, defaults=claim)
        if not created:
            return Response({"status": "already_sent", "message_id": row.message_id, "state": row.state})
        return Response(send(row, data))


def send(row, data):
    if not hasattr(per_thread, "client"):
        per_thread.client = httpx.Client(base_url=os.environ["INFRAI_BASE_URL"], timeout=10)
    response = per_thread.client.post(
        "/v1/sms/send",
        headers={"Authorization": f"Bearer {os.environ['INFRAI_API_KEY']}"},
        json={"to": data["to"], "body": data["text"], "from": data.get("sender")},
    )
    body = response.json()
    if not response.is_success:
        error = body.get("error", {})
        permanent = re.search(r"E\.164|must be|invalid", error.get("message", "")) or error.get("retryable") is False
        if not permanent:
            row.delete()
        return {"status": "rejected" if permanent else "retryable", "code": error.get("code")}
    row.state, row.message_id = body["data"]["state"], body["data"]["message_id"]
    row.request_id = body["metadata"]["request_id"]
    row.save(update_fields=["state", "message_id", "request_id"])
    return {"status": "sent", "message_id": row.message_id, "state": row.state}


urlpatterns = [path("v1/sms/send", Send.as_view())]
application = get_wsgi_application()

if __name__ == "__main__":
    with connection.schema_editor() as editor:
        editor.create_model(AgentSms)
