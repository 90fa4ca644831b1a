"""The lists and pages of ledger rows, which no form can edit or delete."""

from datetime import datetime
from typing import Any, ClassVar, cast

from django.contrib import admin
from django.contrib.admin.exceptions import DisallowedModelAdminLookup
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR
from django.db.models import Model, QuerySet
from django.db.models.expressions import Combinable
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.text import capfirst
from unfold.admin import ModelAdmin
from unfold.views import ChangeList

from ledger.actions.users import Role, has_role
from ledger.admin import filters, pages
from ledger.core.content import storable

LAST_PAGE = 10_000
LONGEST_TERM = 300


class UncountedList(ChangeList):
    """Reads one page and one row more. Counting, or sorting by a column, would scan the whole table."""

    model_admin: ReadOnlyAdmin

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[str | Combinable]:
        return list(self.model_admin.get_ordering(request))

    def get_results(self, request: HttpRequest) -> None:
        page = min(max(self.page_num, 1), LAST_PAGE)
        start = (page - 1) * self.list_per_page
        rows = self.model_admin.rows_on_page(request, self.queryset, slice(start, start + self.list_per_page + 1))
        self.result_list = rows[: self.list_per_page]
        self.result_count = self.full_result_count = len(self.result_list)
        self.is_past_the_end = page > 1 and not rows
        self.previous_link = self.get_query_string({PAGE_VAR: page - 1}) if page > 1 and rows else ""
        self.next_link = self.get_query_string({PAGE_VAR: page + 1}) if len(rows) > self.list_per_page else ""

    def menus(self) -> list[dict[str, Any]]:
        """Return each filter that offers choices, with the chosen one unless that is "All"."""
        menus = []
        for spec in self.filter_specs:
            if not isinstance(spec, filters.DayBound):
                choices = list(spec.choices(self))
                chosen = next((choice for choice in choices[1:] if choice["selected"]), None)
                menus.append({"title": spec.title, "choices": choices, "chosen": chosen})
        return menus

    def days(self) -> filters.Days | None:
        """Return the range of days that is chosen, if this list can be filtered by day."""
        bounds = [spec.day for spec in self.filter_specs if isinstance(spec, filters.DayBound)]
        return filters.Days(*bounds) if bounds else None


class ReadOnlyAdmin(ModelAdmin):
    """A list and a page for each row. Anything that changes a row is one of its `routes`."""

    role = Role.SUPPORT
    # A sentence above the list, and the words in place of an empty one.
    intro = ""
    empty_text = "Nothing here yet."
    # The operators' button to the route "add/", if there is one.
    add_label = ""
    # Extends console/page.html, and gets the row as `row`. The default shows `fields`, or all of them.
    detail_template = "console/row.html"
    # The field that `filters.DAYS` goes by.
    dated_by = ""
    # A template to include above the list.
    above_template = ""

    change_list_template = "console/list.html"
    ordering = ("-pk",)
    list_filter: ClassVar[tuple[str | type[filters.Filter], ...]] = ()
    list_per_page = 50
    actions = None
    sortable_by = ()
    show_facets = admin.ShowFacets.NEVER
    preserve_filters = False
    empty_value_display = "–"

    def routes(self) -> list[URLPattern]:
        """Return further pages under this list's address, each made with `pages.route`."""
        return []

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def detail_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """Return more context for a row's page, which may set `title`."""
        return {}

    def matching(self, rows: QuerySet[Any], term: str) -> QuerySet[Any]:
        """A list with `search_fields` says here how to search it by an index."""
        raise NotImplementedError

    def rows_on_page(self, request: HttpRequest, rows: QuerySet[Any], page: slice) -> list[Any]:
        return list(rows[page])

    def dated(self, rows: QuerySet[Any], lookup: str, moment: datetime) -> QuerySet[Any]:
        """Keep the rows on one side of a moment. `lookup` is "gte" or "lt"."""
        return rows.filter(**{f"{self.dated_by}__{lookup}": moment})

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        term = storable(search_term.strip(), LONGEST_TERM)
        return self.matching(queryset, term) if term and self.search_fields else queryset, False

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}"
        return [
            *self.routes(),
            pages.route("", self.list_page, f"{name}_changelist", self.role),
            pages.route("<path:object_id>/change/", self.detail_page, f"{name}_change", self.role),
        ]

    def list_page(self, request: HttpRequest) -> Any:
        if request.method == "POST":
            return pages.forbidden(request, self.role)
        title = capfirst(self.opts.verbose_name_plural)
        response = self.changelist_view(request, {"title": title, **self.list_context(request)})
        # Unfold lets a list be framed, for popups that the console does not have. The middleware then forbids it.
        del response["X-Frame-Options"]
        return response

    def detail_page(self, request: HttpRequest, object_id: str) -> HttpResponse:
        if request.method == "POST":
            return pages.forbidden(request, self.role)
        row = None if "\x00" in object_id else self.get_object(request, object_id)
        if row is None:
            raise Http404
        context = {"title": str(row), "row": row, "section": self.opts, "shown_fields": self.fields}
        return pages.render(request, self.detail_template, **context | self.detail_context(request, row))

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[UncountedList]:
        return UncountedList

    def get_changelist_instance(self, request: HttpRequest) -> UncountedList:
        """Refuse a filter that cannot be used. Django would drop it, and show every row."""
        try:
            return cast(UncountedList, super().get_changelist_instance(request))
        except IncorrectLookupParameters, DisallowedModelAdminLookup:
            raise pages.UnknownFilter from None

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allow only the list's own filters: Django would let an address probe any column, a token's included."""
        offered = {f"{one}__exact" if isinstance(one, str) else one.parameter_name for one in self.list_filter}
        return "\x00" not in value and lookup in offered

    def has_module_permission(self, request: HttpRequest) -> bool:
        return False

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return has_role(request.user, self.role)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False
