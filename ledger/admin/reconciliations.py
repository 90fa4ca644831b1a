"""The reports on each provider's bill, and what an operator can do about them."""

from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse

from ledger.actions.users import Role
from ledger.admin import gap_chart, pages
from ledger.admin.base import ReadOnlyAdmin
from ledger.errors import LedgerError
from ledger.models import Reconciliation
from ledger.reconcile import fit, job, reading
from ledger.reconcile.explain import explain
from ledger.reconcile.run import billing_providers
from ledger.templatetags.console import badge, moment, page_of, provider_name, start

IDS_PER_PAGE = 100


@admin.register(Reconciliation)
class ReconciliationAdmin(ReadOnlyAdmin):
    intro = "Each day, the ledger is compared with what each provider billed."
    empty_text = "No bill has been compared yet."
    change_list_template = "admin/ledger/reconciliation/list.html"
    detail_template = "admin/ledger/reconciliation/report.html"
    list_display = ("when", "bill", "result", "finding")
    list_filter = ("status",)

    @admin.display(description="When")
    def when(self, report: Reconciliation) -> str:
        return moment(report.created_at)

    @admin.display(description="Provider")
    def bill(self, report: Reconciliation) -> str:
        return provider_name(report.provider)

    @admin.display(description="Result")
    def result(self, report: Reconciliation) -> str:
        return badge(report.get_status_display(), report.tone)

    @admin.display(description="Finding")
    def finding(self, report: Reconciliation) -> str:
        return start(report.summary, 200)

    def routes(self) -> list[URLPattern]:
        return [
            pages.route("now/", reconcile_now, "reconcile_now", Role.OPERATOR),
            pages.route("<int:report_id>/explain/", explain_gap, "explain_gap", Role.OPERATOR),
        ]

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        charts = [(report, gap_chart.of(report.provider)) for report in reading.latest()]
        return {"title": "Reconciliation", "charts": charts, "configured": bool(billing_providers())}

    def detail_context(self, request: HttpRequest, row: Reconciliation) -> dict[str, Any]:
        named = row.discrepancies.order_by(reading.UNEXPLAINED_FIRST, "-sent_at", "id")
        return {
            "named": Paginator(named, IDS_PER_PAGE).get_page(request.GET.get("page")),
            "readings": fit.restored(row.readings),
            "newest": reading.newest(row.provider),
        }


def reconcile_now(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        try:
            job.ask(by=pages.actor(request))
        except LedgerError as error:
            messages.error(request, str(error))
        else:
            messages.success(request, "The worker has been asked to reconcile. Reload in a moment for its reports.")
    return redirect(reverse("admin:ledger_reconciliation_changelist"))


def explain_gap(request: HttpRequest, report_id: int) -> HttpResponse:
    report = get_object_or_404(Reconciliation, id=report_id)

    def act(fields: dict[str, Any]) -> HttpResponse:
        explain(report, by=pages.actor(request), note=fields["note"])
        messages.success(request, "The gap is explained. It stays quiet as it ages out; a new one still alerts.")
        return redirect(page_of(report))

    form = pages.ReasonForm(pages.posted(request))
    return pages.ask(
        request, form, act, title="Explain this gap", button="Explain it", back=page_of(report), lead=report.summary
    )
