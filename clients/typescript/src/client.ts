import { type Tool, toolsFor } from "./tools.js";
import { asAnswer, CallFailed, now, type Options, Transport } from "./transport.js";
import type * as api from "./types.js";

// The server's limits on one request: seconds, and results.
const LONGEST_WAIT = 50;
const LARGEST_PAGE = 1000;
const WAITING: unknown[] = ["held", "queued", "sending"];

type Page<T> = { results: T[]; next_cursor: string };
type Result = api.Answer | { status: "error"; code: string; detail: string; field: string | null };
type ReplyOptions = { after?: string; wait?: number; signal?: AbortSignal };

const environment = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env;

/** One agent's connection to smsguard. Sends return their failures, and other calls throw CallFailed. */
export class Client {
  readonly #transport: Transport;

  constructor(url = environment?.SMSGUARD_URL, key = environment?.SMSGUARD_KEY, options: Options = {}) {
    this.#transport = new Transport(url?.trim() ?? "", key?.trim() ?? "", options);
  }

  /** Binds the ids that a model must not control. This makes no call, so do it as often as you like. */
  run(runId: api.Id, { step_id }: { step_id?: api.Id } = {}): Run {
    return new Run(this.#transport, runId, step_id);
  }

  /**
   * Yields each event once and in order, from the oldest, or after the event whose `id` is given, or "now".
   * Once the first page has come, it waits for more for ever, through outages. `follow: false` stops at the latest.
   */
  async *events(options: { after?: string; follow?: boolean; signal?: AbortSignal } = {}): AsyncGenerator<api.Event> {
    const { follow = true, signal } = options;
    // The first request does not wait: were it lost and repeated, "now" would skip what happened meanwhile.
    let patience = { wait: 0, keepTryingUntil: 0 };
    for (let after = options.after; ;) {
      const call = { query: { after, limit: LARGEST_PAGE }, signal, ...patience };
      const { body } = await this.#transport.call<Page<api.Event>>("GET", "/events", call);
      yield* body.results;
      after = body.next_cursor;
      if (follow) patience = { wait: LONGEST_WAIT, keepTryingUntil: Infinity };
      else if (body.results.length < LARGEST_PAGE) return;
    }
  }

  /** As `Run.replies`, for every run and for texts that answer nothing. */
  replies(options: ReplyOptions = {}): Promise<api.Reply[]> {
    return readReplies(this.#transport, undefined, options);
  }

  /** Returns one page of this agent's messages, newest first. */
  async messages(filters: api.MessageFilters = {}): Promise<api.MessagePage> {
    return (await this.#transport.call<api.MessagePage>("GET", "/messages", { query: filters })).body;
  }

  /** Records that a person wants no more texts. No key can take this back. */
  async optOut(to: string, { note }: { note?: string } = {}): Promise<void> {
    await this.#transport.call("POST", "/opt-outs", { body: { to, note } });
  }

  async registerDevice(fields: api.DeviceFields): Promise<api.Device> {
    return (await this.#transport.call<api.Device>("POST", "/devices", { body: fields })).body;
  }

  async devices(userId: api.Id): Promise<api.Device[]> {
    const { body } = await this.#transport.call<Page<api.Device>>("GET", "/devices", { query: { user_id: userId } });
    return body.results;
  }

  async removeDevice(deviceId: api.Id, { user_id }: { user_id?: api.Id } = {}): Promise<void> {
    await this.#transport.call("DELETE", `/devices/${encodeURIComponent(deviceId)}`, { query: { user_id } });
  }

  /** Plays a person who texts back. It needs a test key. */
  async sandboxReply(from: string, text: string, { to }: { to?: string } = {}): Promise<api.Reply> {
    const call = { body: { from, text, to }, repeatable: false };
    return (await this.#transport.call<api.Reply>("POST", "/sandbox/replies", call)).body;
  }
}

/** One piece of work, such as a ticket. Within it, each purpose and recipient gets one message. */
export class Run {
  readonly #transport: Transport;
  readonly #ids: { run_id: api.Id; step_id?: api.Id };
  readonly #path: string;

  constructor(transport: Transport, run_id: api.Id, step_id?: api.Id) {
    if (!String(run_id ?? "").trim()) {
      throw new TypeError("run_id is missing; give your own id for this piece of work, such as a ticket's.");
    }
    this.#transport = transport;
    this.#ids = step_id == null ? { run_id } : { run_id, step_id };
    this.#path = `/runs/${encodeURIComponent(run_id)}`;
  }

  /** Sends a text at most once. If the call fails, the answer's status is `not_sent` or `unconfirmed`. */
  send(fields: api.SmsFields): Promise<api.Answer> {
    return this.#send("/sms/send", fields);
  }

  /** Notifies a user's devices, each at most once. It answers as `send` does. */
  push(fields: api.PushFields): Promise<api.Answer> {
    return this.#send("/push/send", fields);
  }

  /** Queues up to 100 texts, and returns an answer for each, in order. */
  async sendBatch(texts: api.SmsFields[]): Promise<api.Answer[]> {
    const messages = texts.map((fields) => this.#withIds(fields));
    return this.#transport.call<Page<Result>>("POST", "/sms/batch", { body: { messages } }).then(
      ({ body, afterLostTry }) => body.results.map((result) => readAnswer(result, afterLostTry)),
      (error) => messages.map(() => asAnswer(error)),
    );
  }

  /**
   * Returns a message once it is no longer held or queued, or as it stands after `timeout` seconds.
   * An answer with no `id` has nothing to wait for, and comes back as it is.
   */
  async wait(
    message: api.Answer | string,
    options: { timeout?: number; signal?: AbortSignal } = {},
  ): Promise<api.Answer> {
    if (message && typeof message === "object" && !message.id) return message;
    const deadline = now() + (options.timeout ?? LONGEST_WAIT);
    while (true) {
      const call = { wait: waitUntil(deadline), keepTryingUntil: deadline, signal: options.signal };
      const { body } = await this.#transport.call<api.Answer>("GET", pathOf(message), call);
      if (!WAITING.includes(body.state) || now() >= deadline) return body;
    }
  }

  /** Returns the run's replies, oldest first, after the one whose `id` is given. Waits `wait` seconds for one. */
  replies(options: ReplyOptions = {}): Promise<api.Reply[]> {
    return readReplies(this.#transport, this.#ids.run_id, options);
  }

  /** Stops all that the run has waiting. */
  cancel(): Promise<api.RunCancellation>;
  /** Stops one message. */
  cancel(message: api.Answer | string): Promise<api.Answer>;
  // The arguments are counted, since the undefined id of a failed send must not cancel the whole run.
  async cancel(...only: [] | [api.Answer | string]): Promise<unknown> {
    return (await this.#transport.call("POST", `${only.length ? pathOf(only[0]) : this.#path}/cancel`)).body;
  }

  /** Returns the run's budget, its messages counted by state, and their cost. */
  async totals(): Promise<api.RunTotals> {
    return (await this.#transport.call<api.RunTotals>("GET", this.#path)).body;
  }

  /** Makes a model's tools for this run. With `to`, the model cannot choose the recipient either. */
  tools({ purpose, to }: { purpose: string; to?: string }): { send_sms: Tool; get_replies: Tool } {
    return toolsFor(this, to == null ? { purpose } : { purpose, to });
  }

  async #send(path: string, fields: object): Promise<api.Answer> {
    const call = this.#transport.call<Result>("POST", path, { body: this.#withIds(fields) });
    return call.then(({ body, afterLostTry }) => readAnswer(body, afterLostTry), asAnswer);
  }

  #withIds(fields: object): object {
    const bound = Object.keys(this.#ids).find((name) => name in fields);
    if (bound) throw new TypeError(`${bound} is bound by client.run(), so a send cannot give it.`);
    return { ...fields, ...this.#ids };
  }
}

function readAnswer(result: Result, afterLostTry: boolean): api.Answer {
  if (result.status === "error")
    return asAnswer(new CallFailed(result.detail, result.code, afterLostTry, result.field));
  if (!result.hint)
    return asAnswer(new CallFailed("The answer is not smsguard's. Check the address.", "http_200", true));
  return result;
}

async function readReplies(transport: Transport, run_id: api.Id | undefined, options: ReplyOptions) {
  const found: api.Reply[] = [];
  const deadline = now() + (options.wait ?? 0);
  // As with events, the first request does not wait.
  let wait = 0;
  for (let after = options.after; ;) {
    const query = { run_id, after, limit: LARGEST_PAGE };
    const call = { query, wait, keepTryingUntil: deadline, signal: options.signal };
    const { body } = await transport.call<Page<api.Reply>>("GET", "/replies", call);
    found.push(...body.results);
    if (body.results.length < LARGEST_PAGE && (found.length || now() >= deadline)) return found;
    after = body.next_cursor;
    wait = found.length ? 0 : waitUntil(deadline);
  }
}

function waitUntil(deadline: number): number {
  return Math.ceil(Math.min(Math.max(deadline - now(), 0), LONGEST_WAIT) * 1000) / 1000;
}

function pathOf(message: api.Answer | string): string {
  const id = typeof message === "string" ? message : message?.id;
  if (!id) throw new TypeError("That message has no id, because its send stored nothing or was not confirmed.");
  return `/messages/${encodeURIComponent(id)}`;
}
