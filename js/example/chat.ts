// A chat on transformers.js. `load.ts` attaches this sampler, and `worker.ts` reads what it reports.

import { hide } from "./alternatives.js";
import { Assistant } from "./assistant.js";
import type { Ending, Question, Token } from "./messages.js";
import { Reply } from "./reply.js";

const ENDINGS: Record<Ending, string> = {
  done: "Done.",
  stopped: "Stopped.",
  limit: "Cut off at the limit. Raise “Most tokens” for longer replies.",
};

const element = <Kind extends HTMLElement>(id: string): Kind => document.getElementById(id) as Kind;
const form = (id: string): HTMLFormElement => element(id);
const field = (name: string): HTMLInputElement => document.querySelector(`[name=${name}]`) as HTMLInputElement;
const [chat, text] = [element("chat"), field("text")];

const assistant = new Assistant();
let messages: Question["messages"] = [];

function showStatus(words: string, isError = false): void {
  Object.assign(element("status"), { textContent: words, className: isError ? "error" : "" });
}

function showBusy(isBusy: boolean): void {
  for (const id of ["send", "stop", "clear"]) element<HTMLButtonElement>(id).disabled = isBusy !== (id === "stop");
  chat.ariaBusy = String(isBusy);
}

function showValues(): void {
  for (const output of document.querySelectorAll("output"))
    output.value = (output.previousElementSibling as HTMLInputElement).value;
}

/** The controls are named after the settings. */
function settings(): Record<string, number> {
  const given = [...form("settings").querySelectorAll("input")].filter((input) => input.value !== "");
  return Object.fromEntries(given.map((input) => [input.name, input.valueAsNumber]));
}

function addToken(reply: Reply, token: Token): void {
  const isAtTheEnd = chat.scrollHeight - chat.scrollTop - chat.clientHeight < 30;
  if (reply.isEmpty) showStatus("Writing…");
  reply.add(token);
  element("timing").textContent = reply.timing;
  if (isAtTheEnd) chat.scrollTop = chat.scrollHeight;
}

async function send(): Promise<void> {
  const choice = { model: field("model").value.trim(), dtype: field("dtype").value };
  if (!choice.model) return showStatus("Name a model, such as HuggingFaceTB/SmolLM2-135M-Instruct.", true);
  if (!form("settings").reportValidity()) return;

  const [content, reply] = [text.value, new Reply()];
  const asked = [...messages, { role: "user", content }];
  const shown = Object.assign(document.createElement("p"), { className: "user", textContent: content });
  chat.append(shown, reply.paragraph);
  chat.scrollTop = chat.scrollHeight;
  text.value = "";
  showBusy(true);
  showStatus("Starting…");
  try {
    const listener = { status: showStatus, token: (token: Token) => addToken(reply, token) };
    showStatus(ENDINGS[await assistant.ask({ choice, messages: asked, settings: settings() }, listener)]);
  } catch (error) {
    showStatus((error as Error).message, true);
  }
  showBusy(false);
  if (reply.isEmpty) {
    // The message goes back to where it can be sent again.
    [shown, reply.paragraph].forEach((paragraph) => paragraph.remove());
    text.value = [content, text.value].filter(Boolean).join("\n");
  } else {
    messages = [...asked, { role: "assistant", content: reply.paragraph.textContent }];
  }
}

for (const name of ["model", "dtype"])
  field(name).value = new URLSearchParams(location.search).get(name) ?? field(name).value;
field("dtype").value ||= "q4";
showValues();
form("settings").oninput = showValues;
element("stop").onclick = () => assistant.stop();
element("clear").onclick = () => {
  messages = [];
  chat.replaceChildren();
  hide();
};
text.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  element("send").click();
};
document.onsubmit = (event) => {
  event.preventDefault();
  if (event.target === form("message")) void send();
};
