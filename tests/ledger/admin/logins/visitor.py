from django.test import Client


class Visitor(Client):
    def log_in(self, name, password, query=""):
        return self.post(f"/admin/login/{query}", {"username": name, "password": password})

    def enter(self, code):
        return self.post("/admin/login/code/", {"code": code})

    @property
    def is_in(self):
        return self.get("/admin/ledger/template/").status_code == 200
