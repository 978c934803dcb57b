import type { Core } from "./core.js";
import type { Request } from "./request.js";

const warned = new WeakSet<Core>();

function repeatsItsUniform({ seed, step, autoStep, temperature, output, sequence }: Request): boolean {
  const isSeeded = seed != null && Number(seed) !== -1 && temperature !== 0;
  return isSeeded && step == null && autoStep == null && (sequence != null || !!output?.length);
}

/** Such a request is valid, so it only gets a warning, once for each sampler. */
export function warnOfFixedUniforms(core: Core, requests: readonly Request[]): void {
  const index = warned.has(core) ? -1 : requests.findIndex(repeatsItsUniform);
  if (index < 0) return;
  warned.add(core);
  console.warn(
    `logit-sampler: request ${index} has a seed and a history but no step, so every token gets the same uniform. ` +
      "Set autoStep: true, or give step.",
  );
}
