"""Describes the views under /v1/ from outside, so that the document costs a send nothing."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiViewExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema, extend_schema_view

from api import serializers
from api.authentication import KeyAuthentication
from api.openapi import examples
from api.openapi.responses import Json, answer, errors
from api.openapi.schemas import array, closed, ref, string
from api.views import devices, messages, sending


class _Key(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: AutoSchema) -> Json:
        return {"type": "http", "scheme": "bearer", "description": "From `smsguard agent add NAME`."}


def _describe(view: type, **methods: Callable[..., Any]) -> None:
    class Described(OpenApiViewExtension):  # type: ignore[no-untyped-call]
        target_class = view

        def view_replacement(self) -> Any:
            # To a caller, all of the authentication classes are the same key.
            twin = type(view.__name__, (view,), {"authentication_classes": [KeyAuthentication]})
            return extend_schema_view(**methods)(twin)


def _operation(
    name: str,
    summary: str,
    description: str,
    responses: Json,
    *,
    body: Any = None,
    shown: Json | None = None,
    **more: Any,
) -> Callable[..., Any]:
    RESPONSES[name] = responses
    return extend_schema(
        operation_id=name,
        summary=summary,
        description=description,
        request=body,
        responses={204: None},
        examples=[OpenApiExample(title, value, request_only=True) for title, value in (shown or {}).items()],
        **more,
    )


def _in_path(name: str, description: str, example: str) -> OpenApiParameter:
    return OpenApiParameter(name, string(examples=[example]), "path", description=description)


# By operation id. They are finished OpenAPI objects, which the generator puts in place of a placeholder.
RESPONSES: dict[str, Json] = {}

_DECIDED = "Every decision of the guard, a refusal included. Read `status`."
_MESSAGE_ID = _in_path("id", "The `id` of an answer, not the provider's `message_id`.", examples.ID)
_BATCH = closed({"messages": array(ref("SmsRequest"), minItems=1, maxItems=sending.LARGEST_BATCH)})

_describe(
    sending.SendSms,
    post=_operation(
        "sendSms",
        "Send a text, at most once",
        "The agent, `run_id`, `step_id`, `purpose` and recipient make the key; the text does not. A later call with "
        "the same key sends nothing, and reports what became of the first.",
        {"200": answer(_DECIDED, "SendAnswer", **examples.SMS_ANSWERS)} | errors(400, 413),
        body=serializers.SmsSerializer,
        shown={"Text": examples.SMS, "Dry run": examples.SMS | {"dry_run": True}, "Template": examples.TEMPLATE},
        tags=["Sending"],
    ),
)
_describe(
    sending.SendBatch,
    post=_operation(
        "sendSmsBatch",
        "Send up to 100 texts",
        "Admits the items together and in order, without waiting for the provider. A malformed item gets an error in "
        "its place, and the others go ahead. There is no dry run.",
        {"200": answer("One result each.", "BatchAnswer", mixed={"results": [examples.QUEUED, examples.BLANK_TEXT]})}
        | errors(400, 413),
        body={"application/json": _BATCH},
        shown={"Two texts": {"messages": [examples.SMS, examples.SMS | {"to": "+14155550143"}]}},
        tags=["Sending"],
    ),
)
_describe(
    sending.SendPush,
    post=_operation(
        "sendPush",
        "Notify a user's devices, each at most once",
        "One message, one key and one budget slot, with an attempt for each live device.",
        {"200": answer(_DECIDED, "SendAnswer", **examples.PUSH_ANSWERS)} | errors(400, 413),
        body=serializers.PushSerializer,
        shown={"Notification": examples.PUSH},
        tags=["Sending"],
    ),
)
_describe(
    messages.MessageList,
    get=_operation(
        "listMessages",
        "List this agent's messages",
        "Newest first. Filters combine.",
        {"200": answer("A page.", "MessagePage", last={"results": [examples.SENT], "next_cursor": None})} | errors(400),
        parameters=[serializers.MessageQuerySerializer],
        tags=["Messages"],
    ),
)
_describe(
    messages.MessageDetail,
    get=_operation(
        "getMessage",
        "Look up a message",
        "The answer of a send as it stands now, with every call to a provider.",
        {"200": answer("The message.", "MessageDetail", sent=examples.DETAIL)} | errors(404),
        parameters=[_MESSAGE_ID],
        tags=["Messages"],
    ),
)
_describe(
    messages.MessageCancel,
    post=_operation(
        "cancelMessage",
        "Cancel a message that has not gone out",
        "A call in flight cannot be recalled, but no retry follows it. A provider that has the text, and can cancel, "
        "is asked to. The key stays claimed.",
        {"200": answer("`cancelled` is false unless it was stopped.", "Cancellation", cancelled=examples.CANCELLED)}
        | errors(404),
        parameters=[_MESSAGE_ID],
        tags=["Messages"],
    ),
)
_describe(
    messages.RunDetail,
    get=_operation(
        "getRun",
        "Look up a run",
        "Its budget, its messages counted by state, and their cost.",
        {"200": answer("The run.", "Run", run=examples.RUN)} | errors(404),
        parameters=[_in_path("run_id", "As given to a send.", examples.SMS["run_id"])],
        tags=["Messages"],
    ),
)
_describe(
    devices.DeviceList,
    post=_operation(
        "registerDevice",
        "Register or refresh a device",
        "A token that another user or device of this agent holds leaves that one.",
        {
            "200": answer("Refreshed.", "Device", device=examples.DEVICE),
            "201": answer("Registered.", "Device", device=examples.DEVICE),
        }
        | errors(400, 413),
        body=serializers.DeviceSerializer,
        shown={"iPhone": examples.REGISTRATION},
        tags=["Devices"],
    ),
    get=_operation(
        "listDevices",
        "List a user's live devices",
        "Whole tokens are never shown.",
        {"200": answer("Newest first.", "DeviceList", one={"results": [examples.DEVICE]})} | errors(400),
        parameters=[serializers.DeviceQuerySerializer],
        tags=["Devices"],
    ),
)
_describe(
    devices.DeviceDetail,
    delete=_operation(
        "removeDevice",
        "Remove a device",
        "Its token is forgotten at once.",
        {"204": {"description": "Removed."}} | errors(400, 404),
        parameters=[
            _in_path("device_id", "As it was registered.", examples.REGISTRATION["device_id"]),
            OpenApiParameter("user_id", str, description="Needed only if several users have this device_id."),
        ],
        tags=["Devices"],
    ),
)
