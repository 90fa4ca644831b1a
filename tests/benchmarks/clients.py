"""What each client adds to a send, beside plain HTTP in the same language, taking turns on one server.

uv run --with ./clients/python python -m tests.benchmarks.clients [SENDS]     (after `npm ci` in clients/typescript)
"""

import asyncio
import inspect
import json
import statistics
import subprocess
import sys
import time
from itertools import islice

import httpx
from smsguard_client import AsyncClient, Client

from tests.benchmarks import rig
from tests.benchmarks.quick_provider import quick_provider

IN_NODE = """
import { json } from "node:stream/consumers";
import { Client } from "smsguard-client";
const [url, key, bodies] = await json(process.stdin);
const client = new Client(url, key), headers = { authorization: `Bearer ${key}` }, times = {};
const ways = Object.entries({
  "fetch": async (body) =>
    (await fetch(`${url}/v1/sms/send`, { method: "POST", headers, body: JSON.stringify(body) })).json(),
  "TypeScript Client": ({ run_id, ...fields }) => client.run(run_id).send(fields),
});
for (const [index, body] of bodies.entries()) {
  const [name, send] = ways[index % 2], start = performance.now();
  if ((await send(body)).status !== "sent") throw new Error(name);
  (times[name] ??= []).push(performance.now() - start);
}
console.log(JSON.stringify(times));
"""


async def in_python(url, key, sends):
    options = {"base_url": url, "headers": {"Authorization": f"Bearer {key}"}}
    plain, plain_async = httpx.Client(**options), httpx.AsyncClient(**options)
    client, async_client = Client(url, key), AsyncClient(url, key)

    async def post(body):
        return (await plain_async.post("/v1/sms/send", json=body)).json()

    ways = {
        "httpx.Client": lambda body: plain.post("/v1/sms/send", json=body).json(),
        "Client": lambda body: client.run(body.pop("run_id")).send(**body),
        "httpx.AsyncClient": post,
        "AsyncClient": lambda body: async_client.run(body.pop("run_id")).send(**body),
    }
    times = {name: [] for name in ways}
    for (name, send), body in zip([*ways.items()] * sends, rig.fresh(), strict=False):
        start = time.perf_counter()
        answer = send(body)
        assert (await answer if inspect.isawaitable(answer) else answer)["status"] == "sent"
        times[name].append(1000 * (time.perf_counter() - start))
    return times


def in_node(url, key, sends):
    given = json.dumps([url, key, list(islice(rig.fresh(), 2 * sends))]).encode()
    command = ["node", "--input-type=module", "--eval", IN_NODE]
    return json.loads(subprocess.check_output(command, input=given, cwd=rig.ROOT / "clients" / "typescript"))


def main(sends=500):
    with quick_provider() as provider, rig.smsguard(provider) as target:
        given = (target.server.url, target.key, sends)
        for name, times in (asyncio.run(in_python(*given)) | in_node(*given)).items():
            print(f"{name}: median {statistics.median(times):.2f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
