"""Settings of the OpenAPI document and of /docs/."""

SPECTACULAR_SETTINGS = {
    # Named as text, so that the descriptions are imported only when the document is asked for.
    "DEFAULT_GENERATOR_CLASS": "api.openapi.generator.Generator",
    "TITLE": "smsguard",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_REQUEST": True,
    "SORT_OPERATIONS": False,
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # Left alone, Swagger UI sends the document's address to an outside validator.
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}
