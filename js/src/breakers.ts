import type { Core } from "./core.js";
import type { Ids } from "./types.js";
import { Words } from "./words.js";

/** The token sequences that end a repetition for DRY, prepared once for any number of requests. */
export class Breakers {
  /** @internal */
  readonly core: Core;
  /** @internal */
  readonly id: number;

  /** @internal */
  constructor(core: Core, sequences: readonly Ids[]) {
    this.core = core;
    this.id = core.newId();
    const words = new Words();
    core.call({ breakers: [this.id, sequences.map((ids) => words.add("dryBreakers", ids))] }, words);
  }

  destroy(): void {
    this.core.forget(this.id);
  }
}
