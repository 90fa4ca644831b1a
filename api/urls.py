from django.urls import path

from api.views import devices, messages, sending

urlpatterns = [
    path("sms/send", sending.SendSms.as_view()),
    path("sms/batch", sending.SendBatch.as_view()),
    path("push/send", sending.SendPush.as_view()),
    path("messages", messages.MessageList.as_view()),
    path("messages/<str:id>", messages.MessageDetail.as_view()),
    path("messages/<str:id>/cancel", messages.MessageCancel.as_view()),
    path("runs/<path:run_id>", messages.RunDetail.as_view()),
    path("devices", devices.DeviceList.as_view()),
    path("devices/<path:device_id>", devices.DeviceDetail.as_view()),
]
