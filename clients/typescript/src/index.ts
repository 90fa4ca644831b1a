export { Client, type Run } from "./client.js";
export { SEND_SMS, type Tool } from "./tools.js";
export { CallFailed, type Options } from "./transport.js";
export type * from "./types.js";
export { BadWebhook, verifyWebhook } from "./webhooks.js";
