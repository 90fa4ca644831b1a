from django.urls import include, path, re_path

from api.views import devices, messages, opt_outs, sending

urlpatterns = [
    path("v1/sms/send", sending.SendSms.as_view()),
    path("v1/sms/batch", sending.SendBatch.as_view()),
    path("v1/push/send", sending.SendPush.as_view()),
    path("v1/messages", messages.MessageList.as_view()),
    path("v1/messages/<str:id>", messages.MessageDetail.as_view()),
    path("v1/messages/<str:id>/cancel", messages.MessageCancel.as_view()),
    # An id may hold anything, even the line break that Django's `path` converter does not match.
    re_path(r"^v1/runs/(?P<run_id>[\s\S]+)/cancel$", messages.RunCancel.as_view()),
    re_path(r"^v1/runs/(?P<run_id>[\s\S]+)$", messages.RunDetail.as_view()),
    path("v1/devices", devices.DeviceList.as_view()),
    re_path(r"^v1/devices/(?P<device_id>[\s\S]+)$", devices.DeviceDetail.as_view()),
    path("v1/opt-outs", opt_outs.OptOutList.as_view()),
    path("v1/", include("api.feed.urls")),
]
