"""Who is trying to log in, for the throttle."""

from ipaddress import IPv4Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    """Behind a proxy, the address that the proxy itself appended: the client can write any before it."""
    peer = request.META.get("REMOTE_ADDR", "")
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    try:
        proxied = forwarded and settings.SMSGUARD_PUBLIC_URL and not ip_address(peer).is_global
        address = ip_address(forwarded if proxied else peer)
    except ValueError:
        return peer or None
    if isinstance(address, IPv4Address):
        return str(address)
    # One subscriber has a whole /64.
    return str(address.ipv4_mapped or ip_network((address, 64), strict=False).network_address)
