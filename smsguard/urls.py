from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

import api.urls
import ledger.admin  # noqa: F401  (registers the console's pages)

urlpatterns = [
    # First and not nested, because each pattern and level that is tried costs a send time.
    *api.urls.urlpatterns,
    path("", include("api.mcp.view")),
    path("webhooks/", include("api.webhooks.urls")),
    path("", include("api.monitoring")),
    path("", include("api.docs")),
    path("admin/", admin.site.urls),
    path("", RedirectView.as_view(url="/admin/")),
]
handler404 = "api.middleware.not_found"
