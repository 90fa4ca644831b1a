from django.urls import path

from api.feed import views

urlpatterns = [
    path("events", views.EventList.as_view()),
    path("replies", views.ReplyList.as_view()),
    path("sandbox/replies", views.SandboxReplies.as_view()),
]
