"""A logged-in person, and a ledger with something on every page."""

import html
import re

from django.contrib.auth.models import User
from django.test import Client
from django.urls import resolve
from django.utils.html import strip_tags

from ledger.actions import users
from ledger.models import OptOut, Reply, Template, WebhookRefusal
from ledger.providers import sandbox
from ledger.recipients import opt_outs
from ledger.reports import totals
from tests.support.caller import NUMBER, number, work

LIST = "/admin/ledger/message/"
INBOX, DECIDE = "/admin/inbox/", "/admin/inbox/decide/"
HOSTILE = "<script>alert(1)</script>\u202e"


class Person(Client):
    def __init__(self, role, name=None):
        super().__init__()
        self.user = User.objects.create_user(name or role, is_staff=True)
        users.set_role(self.user, role, by="tests")
        self.force_login(self.user, "django.contrib.auth.backends.ModelBackend")

    def read(self, path, **query):
        return text_of(self.get(path, query or None))

    def submit(self, path, **typed):
        """Open a form, and send its hidden fields with what was typed."""
        return text_of(self.post(path, hidden_fields(self.read(path)) | typed, follow=True))


def text_of(response):
    assert response.status_code == 200
    return response.content.decode()


def hidden_fields(page):
    return {name: html.unescape(value) for name, value in re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page)}


def import_fields(preview):
    """What a browser sends when someone presses Import on the preview of an opt-out file."""
    ticked = re.findall(r'name="columns" value="(.*?)"[^>]* checked', preview)
    numbers = re.search(r'name="import" value="(.*?)"', preview)[1]
    return hidden_fields(preview) | {"columns": ticked, "country": "none", "rows": "all", "import": numbers}


def plain(page):
    """The words of a page, as a person reads them."""
    return " ".join(html.unescape(strip_tags(re.sub(r"(</(?:p|li|dt|dd|td|h2)>)", r"\1 ", page))).split())


def page_of(answer):
    return f"{LIST}{answer['id']}/change/"


def crawl(person):
    """Every kind of page that links lead to, and every message's."""
    pages, kinds, waiting = {}, set(), ["/admin/"]
    while waiting:
        path = waiting.pop()
        page = pages[path] = person.read(path)
        for link in map(html.unescape, re.findall(r'<a [^>]*href="(/admin/[^"#]*)', page)):
            name = resolve(link.partition("?")[0]).url_name
            if name.startswith("export"):
                continue
            kind = link if name in ("ledger_message_change", "recipient") else (name, *re.findall(r"[?&](\w+)", link))
            if kind not in kinds:
                kinds.add(kind)
                waiting.append(link)
    return pages


def fill(add_agent, index=0):
    caller = add_agent(sandbox=True, run_budget=7, hold_look_alikes=False)
    common = {"run_id": f"{HOSTILE}{index}", "purpose": HOSTILE, "text": HOSTILE}
    caller.register("phone", "token-that-must-stay-secret")
    caller.register("tablet", "suspect-token")
    caller.push(**common, title=HOSTILE)
    for to in (NUMBER, NUMBER, sandbox.PERMANENT_NUMBER, sandbox.FIXABLE_NUMBER, sandbox.UNKNOWN_NUMBER):
        caller.send(**common, to=to)
    for _ in range(4):
        caller.send_another(**common)
    caller.send(**common | {"text": f"Reworded {HOSTILE}"})
    opt_outs.add([number(900_000 + index)], source=OptOut.Source.CONSOLE, by="tests", note=HOSTILE)
    Reply.objects.create(provider="twilio", provider_message_id=f"SM{index}", number=NUMBER, text=HOSTILE)
    Template.objects.create(name=f"template-{index}", text=HOSTILE)
    WebhookRefusal.objects.create(provider="twilio", route="status", reason=f"Unsigned {index}", count=2)
    work()
    totals.refresh()
    return caller
