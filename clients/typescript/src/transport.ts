// Makes one call of the API, tries it again where that is safe, and remembers whether any try may have taken effect.

import type { Answer } from "./types.js";

// Seconds. The pause doubles with each try. A call gives up if Retry-After asks for more than the longest.
const FIRST_PAUSE = 0.25;
const LONGEST_PAUSE = 30;
// With any other 5xx, a proxy or smsguard itself may have failed after the message was claimed.
const CLAIMED_NOTHING = ["overloaded", "no_provider"];

const UNCONFIRMED =
  "This message may or may not have gone out, because smsguard did not confirm it. Repeating the same call is safe.";
const BAD_FIELD = "This call sent nothing. Mend what detail names, and call again.";
const NOT_SENT =
  "This call sent nothing; detail says why. Repeating it later is safe. Tell a person if it still fails.";

export interface Options {
  /** The seconds that one try may take, apart from any waiting. The default is 30. */
  timeout?: number;
  /** The tries that may follow the first. The default is 5. */
  retries?: number;
}

interface Call {
  body?: object;
  query?: object;
  /** Seconds that the server may hold the call open. */
  wait?: number;
  repeatable?: boolean;
  /** A time of `now()` until which retries go on, however many. */
  keepTryingUntil?: number;
  signal?: AbortSignal;
}

/** `retryAfter` is the least seconds to wait, or null if another try would not help. */
type Outcome<T> = { body: T } | { error: CallFailed; retryAfter: number | null };

/** smsguard refused a call or did not answer it. `unconfirmed` is true if the call may have taken effect. */
export class CallFailed extends Error {
  override name = "CallFailed";

  constructor(
    readonly detail: string,
    readonly code: string,
    readonly unconfirmed = false,
    readonly field: string | null = null,
  ) {
    super(`${detail} (${code})`);
  }
}

/** Turns a failed send into an answer, so that a model reads what happened. Any other error is thrown again. */
export function asAnswer(error: unknown): Answer {
  if (!(error instanceof CallFailed)) throw error;
  const { code, detail, field } = error;
  if (error.unconfirmed) return { status: "unconfirmed", code, detail, field, hint: UNCONFIRMED };
  return { status: "not_sent", code, detail, field, hint: field ? BAD_FIELD : NOT_SENT };
}

export const now = (): number => performance.now() / 1000;

export class Transport {
  readonly #root: string;
  readonly #headers: Record<string, string>;
  readonly #timeout: number;
  readonly #retries: number;

  constructor(url: string, key: string, { timeout = 30, retries = 5 }: Options) {
    if (!/^https?:\/\/[^/@]+(\/|$)/i.test(url) || !URL.canParse(url)) {
      throw new TypeError("Give smsguard's address, such as http://127.0.0.1:8000, or set SMSGUARD_URL.");
    }
    if (!/^[ -~]+$/.test(key))
      throw new TypeError("Give an agent's API key as smsguard printed it, or set SMSGUARD_KEY.");
    this.#root = `${url.replace(/(\/v1)?\/*$/, "")}/v1`;
    this.#headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    this.#timeout = timeout;
    this.#retries = retries;
  }

  /** Returns the answer or throws CallFailed. `afterLostTry` says that an earlier try may have taken effect. */
  async call<T>(method: string, path: string, call: Call = {}): Promise<{ body: T; afterLostTry: boolean }> {
    const { wait, repeatable = true, keepTryingUntil = 0, signal } = call;
    const given = Object.entries({ ...call.query, wait }).filter(([, value]) => value != null);
    const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    const url = this.#root + path + (given.length ? `?${query}` : "");
    const body = JSON.stringify(call.body, refuseInvalid);
    let unconfirmed = false;
    for (let tries = 0; ; tries++) {
      signal?.throwIfAborted();
      const stop = new AbortController();
      const disarm = alarm(this.#timeout + (wait ?? 0), signal, () => stop.abort("The time ran out."));
      const request: RequestInit = { method, body, headers: this.#headers, redirect: "manual", signal: stop.signal };
      const outcome = await tryOnce<T>(url, request).finally(disarm);
      if ("body" in outcome) return { body: outcome.body, afterLostTry: unconfirmed };
      signal?.throwIfAborted();
      const { error, retryAfter } = outcome;
      unconfirmed ||= error.unconfirmed;
      const backoff = Math.min(FIRST_PAUSE * 2 ** tries, LONGEST_PAUSE);
      const pause = Math.max(retryAfter ?? 0, (backoff * (1 + Math.random())) / 2);
      const hasTime = (tries < this.#retries && pause <= LONGEST_PAUSE) || now() + pause < keepTryingUntil;
      if (retryAfter === null || !hasTime || (unconfirmed && !repeatable)) {
        throw new CallFailed(error.detail, error.code, unconfirmed, error.field);
      }
      await new Promise<void>((wake) => alarm(pause, signal, wake));
    }
  }
}

/** JSON would write an invalid Date or NaN as null, so a text for later would leave at once, or never expire. */
function refuseInvalid(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const given = this[name];
  if ((given instanceof Date || typeof given === "number") && !Number.isFinite(Number(given))) {
    throw new CallFailed(`${name} is ${given}; give it a real value.`, "invalid_request", false, name);
  }
  return value;
}

async function tryOnce<T>(url: string, request: RequestInit): Promise<Outcome<T>> {
  let response: Response;
  let text: string;
  try {
    response = await fetch(url, request);
    text = await response.text();
  } catch (thrown) {
    const cause = (thrown as Error).cause ?? thrown;
    const error = neverConnected(cause as SocketError)
      ? new CallFailed(`smsguard could not be reached: ${cause}`, "unreachable")
      : new CallFailed(`smsguard did not answer: ${cause}`, "no_answer", true);
    return { error, retryAfter: 0 };
  }
  const { status } = response;
  const body = status === 204 ? {} : parseObject(text);
  if (response.ok && body) return { body: body as T };
  const foreign = `The answer, HTTP ${status}, is not smsguard's. Check the address and any proxy.`;
  const isOurs = body?.status === "error" && body.code && body.detail;
  const [code, detail] = isOurs ? [String(body.code), String(body.detail)] : [`http_${status}`, foreign];
  const refused = (status >= 300 && status < 500) || CLAIMED_NOTHING.includes(code);
  const passing = status === 408 || status === 429 || (status >= 500 && code !== "no_provider");
  const error = new CallFailed(detail, code, !refused, body?.field as string | undefined);
  return { error, retryAfter: passing ? seconds(response.headers.get("retry-after") ?? "") : null };
}

type SocketError = { syscall?: string; code?: string; errors?: SocketError[] };

/** Recognises Node's errors. Where a runtime says less, a failure counts as unconfirmed, which is never false. */
function neverConnected({ syscall, code = "", errors }: SocketError): boolean {
  if (errors?.length) return errors.every(neverConnected);
  return syscall === "connect" || syscall === "getaddrinfo" || /CONNECT_TIMEOUT|CERT|WRONG_VERSION_NUMBER/.test(code);
}

export function parseObject(json: unknown): Record<string, unknown> | undefined {
  try {
    const value = typeof json === "string" ? JSON.parse(json) : json;
    return value && typeof value === "object" && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function seconds(retryAfter: string): number {
  return /^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000 || 0;
}

/** Rings after that many seconds, or as soon as the signal is aborted. Returns a function that disarms it. */
function alarm(after: number, signal: AbortSignal | undefined, ring: () => void): () => void {
  const disarm = () => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", fire);
  };
  const fire = () => {
    disarm();
    ring();
  };
  const timer = setTimeout(fire, after * 1000);
  signal?.addEventListener("abort", fire);
  return disarm;
}
