from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

import ledger.admin  # noqa: F401  (registers the console's pages)

urlpatterns = [
    path("v1/", include("api.urls")),
    path("", include("api.mcp.view")),
    path("webhooks/", include("api.webhooks.urls")),
    path("", include("api.monitoring")),
    path("", include("api.docs")),
    path("admin/", admin.site.urls),
    path("", RedirectView.as_view(url="/admin/")),
]
