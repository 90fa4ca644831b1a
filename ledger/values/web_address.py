from urllib.parse import urlsplit


def is_web_address(text: str) -> bool:
    """Say whether this is a whole http or https address. A host needs no dot, since it may be a container's name."""
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_whole and text.isprintable() and " " not in text
