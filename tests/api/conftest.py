from tests.api.serving import live, module_server  # noqa: F401
