"""The page behind a link from `smsguard user link`."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.cache import never_cache

from ledger.actions import login_links
from ledger.actions.sessions import Proof
from ledger.admin.logins import shared
from ledger.errors import NotPossible


@never_cache
def log_in(request: HttpRequest) -> HttpResponse:
    token, then = request.GET.get("token", ""), shared.destination(request)
    try:
        # It takes a click, so that a chat's preview of the link does not use it up.
        if request.method != "POST":
            return shared.page(request, "link", "Log in by link", holder=login_links.holder(token))
        shared.start(request, login_links.redeem(token), Proof.LINK)
    except NotPossible as error:
        return shared.back_to_login(request, str(error), then)
    return HttpResponseRedirect(then)
