// Makes the calls that tests/clients/typescript.py writes to it, one JSON line each, so one suite tests every client.
import { createInterface } from "node:readline";
import * as library from "smsguard-client";

const asDate = (_, value) => (value?.$date ? new Date(value.$date) : value);
const objects = [
  {
    client: (url, key, options) => new library.Client(url ?? undefined, key ?? undefined, options),
    verifyWebhook: library.verifyWebhook,
  },
];

async function call(target, method, args) {
  // Python's tools are one object, and these are one for each name.
  if (target.send_sms) {
    return method === "call" ? target[args[0]].call(args[1]) : JSON.parse(JSON.stringify(Object.values(target)));
  }
  return method === "next" ? (await target.next()).value : target[method](...args);
}

for await (const line of createInterface({ input: process.stdin })) {
  const [target, method, args] = JSON.parse(line, asDate);
  try {
    const value = await call(objects[target], method, args);
    const isHandle = ["client", "run", "tools", "events"].includes(method);
    console.log(JSON.stringify(isHandle ? { handle: objects.push(value) - 1 } : { value }));
  } catch (error) {
    console.log(JSON.stringify({ error: { ...error, name: error.name, message: error.message } }));
  }
}
