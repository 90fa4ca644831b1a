"""Settings of the API, its OpenAPI document and /docs/."""

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["api.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "api.openapi.schema.AutoSchema",
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "api.bodies.JsonOnly",
    "EXCEPTION_HANDLER": "api.errors.handle",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "smsguard",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_REQUEST": True,
    "SORT_OPERATIONS": False,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal", "api.openapi.document.finish"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # Left alone, Swagger UI sends the document's address to an outside validator.
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

# A load balancer's probe speaks plain HTTP, and a machine that has sent its key so gains nothing from a redirect.
SECURE_REDIRECT_EXEMPT = [r"^(v1/|mcp|webhooks/|healthz|metrics)"]
