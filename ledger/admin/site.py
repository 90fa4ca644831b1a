"""Leaves the site only the console's own pages."""

from django.apps import apps
from django.contrib import admin

for _label in ("auth", "django_q"):
    for _model in apps.get_app_config(_label).get_models():
        if admin.site.is_registered(_model):
            admin.site.unregister(_model)
