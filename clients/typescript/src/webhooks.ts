// Checks a webhook's post, as https://www.standardwebhooks.com specifies.

import type { Event } from "./types.js";

// Seconds by which a post's time may differ from this machine's.
const TOLERANCE = 300;
const SIGNATURE = /(?<=^v1,| v1,)[A-Za-z0-9+/]{43}=/g;

/** A post is forged, altered or stale. Answer it with a 400, and do nothing else. */
export class BadWebhook extends Error {
  override name = "BadWebhook";
}

/** Returns the event of a post, or throws BadWebhook. `body` must be exactly as it arrived, and not yet parsed. */
export async function verifyWebhook(
  secret: string,
  body: string | Uint8Array,
  headers: Headers | Record<string, string | string[] | undefined>,
): Promise<Event> {
  const bytes = Uint8Array.fromBase64(secret.trim().replace(/^whsec_/, ""));
  if (!bytes.length) throw new TypeError("The webhook's secret is empty, so anyone could sign a post.");
  const key = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
  const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  const header = (name: string) => String(entries.find(([given]) => given.toLowerCase() === name)?.[1] ?? "");
  const text = typeof body === "string" ? body : new TextDecoder().decode(body);
  const signed = new TextEncoder().encode(`${header("webhook-id")}.${header("webhook-timestamp")}.${text}`);
  const signatures = header("webhook-signature").match(SIGNATURE) ?? [];
  const checks = signatures.map((signature) =>
    crypto.subtle.verify("HMAC", key, Uint8Array.fromBase64(signature), signed),
  );
  if (!(await Promise.all(checks)).includes(true)) {
    throw new BadWebhook("The signature does not match. Check the secret, and pass the body as it arrived.");
  }
  if (Math.abs(Date.now() / 1000 - Number(header("webhook-timestamp"))) > TOLERANCE) {
    throw new BadWebhook("The post was signed more than five minutes from now, by this machine's clock.");
  }
  return JSON.parse(text);
}
