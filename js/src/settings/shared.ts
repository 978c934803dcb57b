// The one core that all configs and matchers share.

import { Core } from "../core.js";
import { invalid } from "../errors.js";
import { compiled } from "./wasm.js";

let core: Promise<Core> | undefined;

export const sharedCore = (): Promise<Core> => (core ??= Core.create(compiled(), "settings"));

const owners = new FinalizationRegistry<[Core, number]>(([core, id]) => core.forget(id));

/** The id of what the core keeps for as long as `owner` lives. */
export function idFor(owner: object, core: Core): number {
  const id = core.newId();
  owners.register(owner, [core, id]);
  return id;
}

const encoder = new TextEncoder();

export function tokenBytes(field: string, token: string | Uint8Array): Uint8Array {
  if (token instanceof Uint8Array) return token;
  if (typeof token === "string") return encoder.encode(token);
  throw invalid(field, token, "text or a Uint8Array");
}

export function texts(field: string, given: readonly string[]): readonly string[] {
  if (Array.isArray(given) && given.every((text) => typeof text === "string")) return given;
  throw invalid(field, given, "an array of strings");
}
