from django.urls import re_path

from api.mcp.view import endpoint

urlpatterns = [re_path(r"^mcp/?$", endpoint)]
