import type { Request } from "logit-sampler";
import { decode } from "./decode.js";

const form = document.querySelector("form") as HTMLFormElement;
const button = document.querySelector("button") as HTMLButtonElement;
const tokens = document.querySelector("#tokens") as HTMLOutputElement;
const status = document.querySelector("#status") as HTMLOutputElement;
const field = (name: string): HTMLInputElement => form.elements.namedItem(name) as HTMLInputElement;

async function generate(): Promise<void> {
  [button.disabled, tokens.value, status.value] = [true, "", "Generating…"];
  try {
    const request = { maxTokens: 256, ...(JSON.parse(field("request").value) as Request) };
    for await (const token of decode(field("model").value, field("prompt").value.split(",").map(Number), request)) {
      tokens.value += `${token} `;
    }
    status.value = "Done.";
  } catch (error) {
    status.value = String(error);
  }
  button.disabled = false;
}

field("model").value = new URLSearchParams(location.search).get("model") ?? "";
form.addEventListener("submit", (event) => {
  event.preventDefault();
  void generate();
});
