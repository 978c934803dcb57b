import type { Core } from "../core.js";
import { Pool, type Reads, type Search } from "../pooled.js";
import type { SearchUpdate, SequenceUpdate } from "../types.js";
import type { Words } from "../words.js";

/** A pool of histories. Each keeps its tokens' counts, so a step's penalties cost its distinct tokens, not its length. */
export class Sequences extends Pool<[]> {
  /** @internal */
  constructor(core: Core, count: number, capacity: number) {
    super(core, 0, count, capacity);
  }

  /** Reads up to `mostTokens` of each sequence, from the position beside it on. It consumes nothing. */
  read(reads: Reads, mostTokens: number): SequenceUpdate[] {
    return this.core.call<SequenceUpdate[]>({ read: [this.id, this.readOfSequences(reads, mostTokens)] }).value;
  }

  /** Reads each search's hypotheses so far, and whether it is done. */
  readSearches(searches: readonly Search[]): SearchUpdate[] {
    return this.core.call<SearchUpdate[]>({ read: [this.id, this.readOfSearches(searches)] }).value;
  }

  /** @internal */
  protected run(call: object, words: Words): unknown {
    return this.core.call(call, words).value;
  }
}
