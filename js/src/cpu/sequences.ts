import type { Core } from "../core.js";
import { whole } from "../errors.js";
import { readOfSearches, readOfSequences, Search, searchIn, Sequence, sequenceIn } from "../pooled.js";
import type { Ids, SearchUpdate, SequenceUpdate } from "../types.js";
import { Words } from "../words.js";

/** A pool of histories. Each keeps its tokens' counts, so a step's penalties cost its distinct tokens, not its length. */
export class Sequences {
  /** @internal */
  readonly core: Core;
  /** @internal */
  readonly id: number;

  /** @internal */
  constructor(core: Core, count: number, capacity: number) {
    this.core = core;
    this.id = core.newId();
    core.call({ pool: [this.id, whole("count", count), whole("capacity", capacity)] });
  }

  /** Starts a sequence from its prompt and whatever it has output already. */
  create(prompt: Ids, output: Ids = []): Sequence<Sequences> {
    const words = new Words();
    return new Sequence(
      this,
      this.#change({ create: [words.add("prompt", prompt), words.add("output", output)] }, words),
    );
  }

  /** Starts a sequence as a copy of `parent`. Give each fork a `stream`, or those that share a seed draw alike. */
  fork(parent: Sequence): Sequence<Sequences> {
    return new Sequence(this, this.#change({ fork: sequenceIn(this, parent) }));
  }

  /** Adds tokens to the output, such as those that a grammar forces. */
  append(sequence: Sequence, tokens: Ids): void {
    const words = new Words();
    this.#change({ append: [sequenceIn(this, sequence), words.add("tokens", tokens)] }, words);
  }

  /** Adds tokens to the prompt, such as a chat's next turn. What was output becomes prompt too. */
  appendPrompt(sequence: Sequence, tokens: Ids): void {
    const words = new Words();
    this.#change({ appendPrompt: [sequenceIn(this, sequence), words.add("tokens", tokens)] }, words);
  }

  /** Cuts a sequence back to `length` tokens, prompt included, and lets it go on if it had finished. */
  truncate(sequence: Sequence, length: number): void {
    this.#change({ truncate: [sequenceIn(this, sequence), whole("length", length)] });
  }

  release(sequence: Sequence): void {
    this.#change({ release: sequenceIn(this, sequence) });
  }

  /** Reads up to `mostTokens` of each sequence, from the position beside it on. It consumes nothing. */
  read(reads: readonly (readonly [Sequence, number])[], mostTokens: number): SequenceUpdate[] {
    return this.core.call<SequenceUpdate[]>({ read: [this.id, readOfSequences(this, reads, mostTokens)] }).value;
  }

  /** Starts a beam search. It takes two sequences for each beam, which must hold the prompt and `maxTokens`. */
  createSearch(prompt: Ids, beams: number): Search<Sequences> {
    const words = new Words();
    return new Search(
      this,
      beams,
      this.#change({ createSearch: [words.add("prompt", prompt), whole("beams", beams)] }, words),
    );
  }

  /** Reads each search's hypotheses so far, and whether it is done. */
  readSearches(searches: readonly Search[]): SearchUpdate[] {
    return this.core.call<SearchUpdate[]>({ read: [this.id, readOfSearches(this, searches)] }).value;
  }

  releaseSearch(search: Search): void {
    this.#change({ releaseSearch: searchIn(this, search) });
  }

  destroy(): void {
    this.core.forget(this.id);
  }

  /** Gives the handle of what it has created. */
  #change(change: object, words?: Words): unknown {
    return this.core.call({ change: [this.id, change] }, words).value;
  }
}
