// What the two loops share.

import { SamplerError } from "../errors.js";
import type { Request } from "../request.js";
import type { Status } from "../types.js";
import type { Backend } from "./backend.js";
import type { Call } from "./call.js";
import type { Decoder } from "./decoder.js";
import type { Step } from "./step.js";

/** A call whose first logits have come. */
export interface Run {
  call: Call;
  decoder: Decoder;
  backend: Backend;
  /** What every row's request starts from. */
  request: Request;
  /** What follows a row that has ended. */
  padding: bigint;
}

/** Called once a step's samples have come. */
export function stepOf({ backend, decoder }: Run, started: number): Step {
  return { backend: backend.name, modelMs: decoder.forwardMs, samplerMs: performance.now() - started };
}

export const asIds = (tokens: readonly bigint[]): Uint32Array => Uint32Array.from(tokens, Number);

export async function nextLogits({ decoder, backend }: Run): Promise<void> {
  backend.expectLogits?.(decoder.cache);
  await decoder.forward();
}

export function mustBeSampled(status: Status, row: number): void {
  if (status !== "nan" && status !== "empty") return;
  const cause = status === "nan" ? "its logits hold a NaN" : "every token is banned or has a logit of -Infinity";
  throw new SamplerError("BadLogits", `row ${row} has no next token: ${cause}`, { request: row });
}
