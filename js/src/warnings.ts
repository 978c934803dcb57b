// For what is valid, but is unlikely to be meant.

import type { Request } from "./request.js";

const given = new WeakMap<object, Set<string>>();

/** Once for each sampler or model. */
export function warnOnce(owner: object, warning: string): void {
  const known = given.get(owner) ?? new Set();
  if (!known.has(warning)) console.warn(`logit-sampler: ${warning}`);
  given.set(owner, known.add(warning));
}

function repeatsItsUniform({ seed, step, autoStep, temperature, output, sequence }: Request): boolean {
  const isSeeded = seed != null && Number(seed) !== -1 && temperature !== 0;
  return isSeeded && step == null && autoStep == null && (sequence != null || !!output?.length);
}

export function warnOfFixedUniforms(owner: object, requests: readonly Request[]): void {
  const remedy = "Set autoStep: true, or give step.";
  if (requests.some(repeatsItsUniform))
    warnOnce(owner, `a request has a seed and a history but no step, so every token gets the same uniform. ${remedy}`);
}
