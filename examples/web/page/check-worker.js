// Answers each message, a case's name, with why the case failed or with null.
// The reference sorts large rows on the CPU, which on the main thread would freeze the page.

import loadWasm, { Check } from "./pkg/logit_sampler_web.js";

let check;

addEventListener("message", async ({ data: name }) => {
  try {
    check ??= await loadWasm().then(() => Check.open());
    await check.run(name);
    postMessage(null);
  } catch (error) {
    postMessage(error.message);
  }
});
