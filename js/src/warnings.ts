// For what is valid, but is unlikely to be meant.

const given = new WeakMap<object, Set<string>>();

/** Once for each sampler or model. */
export function warnOnce(owner: object, warning: string): void {
  const known = given.get(owner) ?? new Set();
  if (!known.has(warning)) console.warn(`logit-sampler: ${warning}`);
  given.set(owner, known.add(warning));
}
