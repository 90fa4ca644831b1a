// Plays a scripted model's turns through the Vercel AI SDK, and prints what the model was offered and shown.
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { smsTools } from "./recipe.js";

// The client's pauses between tries are all under 5 s, and its timeouts longer.
const { setTimeout } = globalThis;
globalThis.setTimeout = (act, delay) => setTimeout(act, delay < 5000 ? 0 : delay);

const [ticket, turns] = JSON.parse(process.argv[2]);
const asCall = ([toolName, input, toolCallId]) => ({ type: "tool-call", toolName, toolCallId, input: JSON.stringify(input) });
const step = (content, unified) => ({ content, finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] });
const script = [...turns.map((turn) => step(turn.map(asCall), "tool-calls")), step([{ type: "text", text: "Done" }], "stop")];
const model = new MockLanguageModelV3({ doGenerate: async () => script.shift() });
await generateText({ model, prompt: "Escalate", tools: smsTools(ticket), stopWhen: stepCountIs(9) });

const { prompt, tools } = model.doGenerateCalls.at(-1);
const shown = prompt.filter(({ role }) => role === "tool").flatMap(({ content }) => content.map(({ output }) => output.value));
console.log(JSON.stringify([Object.keys(tools[0].inputSchema.properties), shown]));
