from django.urls import path, re_path

from api.views import devices, messages, sending

urlpatterns = [
    path("sms/send", sending.SendSms.as_view()),
    path("sms/batch", sending.SendBatch.as_view()),
    path("push/send", sending.SendPush.as_view()),
    path("messages", messages.MessageList.as_view()),
    path("messages/<str:id>", messages.MessageDetail.as_view()),
    path("messages/<str:id>/cancel", messages.MessageCancel.as_view()),
    # An id may hold anything, even the line break that Django's `path` converter does not match.
    re_path(r"^runs/(?P<run_id>[\s\S]+)$", messages.RunDetail.as_view()),
    path("devices", devices.DeviceList.as_view()),
    re_path(r"^devices/(?P<device_id>[\s\S]+)$", devices.DeviceDetail.as_view()),
]
