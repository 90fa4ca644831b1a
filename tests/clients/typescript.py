"""Builds the TypeScript client into a folder where a script can import it by name."""

import json
import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from smsguard_client import BadWebhook, CallFailed

PACKAGE = Path(__file__).parents[2] / "clients" / "typescript"
TSC = PACKAGE / "node_modules" / ".bin" / "tsc"


def build(folder):
    # CI installs everything, and skips nothing.
    if not (shutil.which("node") and TSC.exists()) and not os.environ.get("CI"):
        pytest.skip("run `npm ci` in clients/typescript to test the TypeScript client")
    shutil.copy(PACKAGE / "package.json", folder)
    (folder / "node_modules").symlink_to(PACKAGE / "node_modules")
    tsc(folder, "--project", PACKAGE, "--outDir", folder / "dist")
    return folder


def tsc(folder, *arguments):
    compiled = subprocess.run([TSC, *arguments], cwd=folder, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stdout + compiled.stderr


def start_driver(folder):
    driver = shutil.copy(Path(__file__).with_name("driver.mjs"), folder)
    return subprocess.Popen(["node", driver], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")


class InNode:
    """An object in the driver, called as its Python twin is. Keyword arguments become the last argument."""

    def __init__(self, driver, handle=0):
        self._driver, self._handle = driver, handle

    def __getattr__(self, name):
        return partial(self._call, re.sub(r"_(\w)", lambda letter: letter[1].upper(), name))

    def __iter__(self):
        return iter(self.next, None)

    def _call(self, method, /, *arguments, **options):
        request = [self._handle, method, [*arguments, options] if options else arguments]
        print(json.dumps(request, default=lambda at: {"$date": at.isoformat()}), file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline())
        if "error" in answer:
            raise _as_python(answer["error"])
        return InNode(self._driver, answer["handle"]) if "handle" in answer else answer.get("value")


def _as_python(error):
    if error["name"] == "CallFailed":
        return CallFailed(error["detail"], error["code"], error["unconfirmed"], error["field"])
    return {"BadWebhook": BadWebhook, "TypeError": ValueError}.get(error["name"], RuntimeError)(error["message"])
