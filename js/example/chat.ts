// A chat on transformers.js. The one line that brings in this sampler is in `load`.

import {
  env,
  InterruptableStoppingCriteria,
  pipeline,
  type ProgressInfo,
  type TextGenerationPipeline,
} from "@huggingface/transformers";
import { attachSampler, type Sample } from "logit-sampler/transformers";
import { Reply } from "./reply.js";

const element = <Kind extends HTMLElement>(id: string): Kind => document.getElementById(id) as Kind;
const [messageForm, settingsForm, modelForm] = [
  element<HTMLFormElement>("message"),
  element<HTMLFormElement>("settings"),
  element<HTMLFormElement>("model"),
];
const [chat, status] = [element("chat"), element("status")];
const field = (form: HTMLFormElement, name: string): HTMLInputElement =>
  form.elements.namedItem(name) as HTMLInputElement;

const interruption = new InterruptableStoppingCriteria();
let messages: { role: string; content: string }[] = [];
let loaded: { choice: string; generator: TextGenerationPipeline } | undefined;

async function load(): Promise<TextGenerationPipeline> {
  const [model, dtype] = [field(modelForm, "model").value.trim(), field(modelForm, "dtype").value as "q4"];
  const choice = `${model} in ${dtype}`;
  if (loaded?.choice === choice) return loaded.generator;
  await loaded?.generator.dispose();
  loaded = undefined;

  // A software adapter is far slower than WebAssembly.
  const adapter = await (navigator as Partial<Navigator>).gpu?.requestAdapter();
  const device = adapter && !adapter.info.isFallbackAdapter ? "webgpu" : "wasm";
  const progress_callback = (info: ProgressInfo): void => {
    if (info.status === "progress_total") status.textContent = `Loading ${choice}: ${info.progress.toFixed()}%`;
  };
  env.allowLocalModels = model.startsWith("/");
  const generator = attachSampler(await pipeline("text-generation", model, { device, dtype, progress_callback }));
  loaded = { choice, generator };
  return generator;
}

/** The controls are named after the settings. */
function settings(): Record<string, number> {
  const given = [...settingsForm.querySelectorAll("input")].filter((input) => input.value !== "");
  return Object.fromEntries(given.map((input) => [input.name, input.valueAsNumber]));
}

function addMessage(role: string, text: string): HTMLElement {
  return chat.appendChild(Object.assign(document.createElement("p"), { className: role, textContent: text }));
}

async function answer(text: string): Promise<void> {
  const generator = await load();
  const asked = [...messages, { role: "user", content: text }];
  const shown = [addMessage("user", text), addMessage("assistant", "")] as const;
  const reply = new Reply(shown[1], generator.tokenizer);
  status.textContent = "Generating…";
  const on_sample = (sample: Sample): Promise<void> => {
    reply.add(sample);
    // WebAssembly runs on this thread, which must also draw the page and hear the button.
    return new Promise((resolve) => setTimeout(resolve));
  };
  try {
    await generator(asked, {
      ...settings(),
      do_sample: true,
      top_logprobs: 5,
      on_sample,
      stopping_criteria: interruption,
    });
  } catch (error) {
    shown.forEach((message) => message.remove());
    throw error;
  }
  messages = [...asked, { role: "assistant", content: reply.text }];
}

function showBusy(isBusy: boolean): void {
  for (const id of ["send", "stop", "clear"]) element<HTMLButtonElement>(id).disabled = isBusy !== (id === "stop");
}

async function send(): Promise<void> {
  if (!settingsForm.reportValidity() || !modelForm.reportValidity()) return;
  showBusy(true);
  interruption.reset();
  try {
    await answer(field(messageForm, "text").value);
    messageForm.reset();
    status.textContent = interruption.interrupted ? "Stopped." : "Done.";
  } catch (error) {
    status.textContent = String(error);
  }
  showBusy(false);
}

function showValues(): void {
  for (const output of settingsForm.querySelectorAll("output"))
    output.value = (output.nextElementSibling as HTMLInputElement).value;
}

// The runtime's WebAssembly then comes from this site's bundle, and not from a CDN.
delete env.backends.onnx.wasm?.wasmPaths;
for (const name of ["model", "dtype"]) {
  field(modelForm, name).value = new URLSearchParams(location.search).get(name) ?? field(modelForm, name).value;
}
showValues();
settingsForm.addEventListener("input", showValues);
element("stop").addEventListener("click", () => interruption.interrupt());
element("clear").addEventListener("click", () => {
  messages = [];
  chat.replaceChildren();
});
messageForm.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target !== field(messageForm, "text"))
    return;
  event.preventDefault();
  element("send").click();
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target === messageForm) void send();
});
