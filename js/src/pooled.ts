// A pool of either back end, and what it hands out.

import type { Core } from "./core.js";
import { invalid, whole } from "./errors.js";
import type { Ids } from "./types.js";
import { Words } from "./words.js";

/** A history. Its pool creates it, and a request names it. */
export class Sequence<Pool = unknown> {
  readonly pool: Pool;
  /** @internal */
  readonly handle: unknown;

  /** @internal */
  constructor(pool: Pool, handle: unknown) {
    this.pool = pool;
    this.handle = handle;
  }
}

/** A beam search's beams and hypotheses. Its pool creates it, and a request names it. */
export class Search<Pool = unknown> {
  readonly pool: Pool;
  readonly beams: number;
  /** @internal */
  readonly handle: unknown;

  /** @internal */
  constructor(pool: Pool, beams: number, handle: unknown) {
    this.pool = pool;
    this.beams = beams;
    this.handle = handle;
  }
}

/** What comes before a method's own arguments: an encoder on the GPU, and nothing on the CPU. */
type Context = [encoder?: unknown];

export type Reads = readonly (readonly [Sequence, number])[];

/** What is alike in the pools of the two back ends. */
export abstract class Pool<Before extends Context = Context> {
  /** @internal */
  readonly core: Core;
  /** @internal */
  readonly id: number;
  /** @internal */
  readonly bytes: number;
  readonly #leading: number;

  /** @internal */
  constructor(core: Core, leading: Before["length"], count: number, capacity: number) {
    this.core = core;
    this.id = core.newId();
    this.#leading = leading;
    this.bytes = core.call<number>({ pool: [this.id, whole("count", count), whole("capacity", capacity)] }).value;
  }

  /** Starts a sequence from its prompt and whatever it has output already. */
  create(...given: [...Before, prompt: Ids, output?: Ids]): Sequence<this> {
    const create = (words: Words, prompt: Ids, output: Ids = []): object => ({
      create: [words.add("prompt", prompt), words.add("output", output)],
    });
    return new Sequence(this, this.#change(given, create));
  }

  /** Starts a sequence as a copy of `parent`. Give each fork a `stream`, or those that share a seed draw alike. */
  fork(...given: [...Before, parent: Sequence]): Sequence<this> {
    const fork = (_: Words, parent: Sequence): object => ({ fork: this.#handle(Sequence, parent) });
    return new Sequence(this, this.#change(given, fork));
  }

  /** Adds tokens to the output, such as those that a grammar forces. The next step holds them to its stop rules. */
  append(...given: [...Before, sequence: Sequence, tokens: Ids]): void {
    this.#change(given, (words, sequence: Sequence, tokens: Ids) => ({
      append: [this.#handle(Sequence, sequence), words.add("tokens", tokens)],
    }));
  }

  /** Adds tokens to the prompt, such as a chat's next turn. What was output becomes prompt too. */
  appendPrompt(...given: [...Before, sequence: Sequence, tokens: Ids]): void {
    this.#change(given, (words, sequence: Sequence, tokens: Ids) => ({
      appendPrompt: [this.#handle(Sequence, sequence), words.add("tokens", tokens)],
    }));
  }

  /** Undoes the latest step on a sequence. The next draw has fresh uniforms, so a retry under a mask is unbiased. */
  takeBack(...given: [...Before, sequence: Sequence]): void {
    this.#change(given, (_, sequence: Sequence) => ({ takeBack: this.#handle(Sequence, sequence) }));
  }

  /** Cuts a sequence back to `length` tokens, prompt included, and lets it go on if it had finished. */
  truncate(...given: [...Before, sequence: Sequence, length: number]): void {
    this.#change(given, (_, sequence: Sequence, length: number) => ({
      truncate: [this.#handle(Sequence, sequence), whole("length", length)],
    }));
  }

  /** Frees its slot. Work that is recorded before the slot's next use still sees the sequence. */
  release(sequence: Sequence): void {
    this.core.call({ change: [this.id, { release: this.#handle(Sequence, sequence) }] });
  }

  /** Starts a beam search. It takes two sequences for each beam, which must hold the prompt and `maxTokens`. */
  createSearch(...given: [...Before, prompt: Ids, beams: number]): Search<this> {
    const create = (words: Words, prompt: Ids, beams: number): object => ({
      createSearch: [words.add("prompt", prompt), whole("beams", beams)],
    });
    return new Search(this, given[this.#leading + 1] as number, this.#change(given, create));
  }

  releaseSearch(search: Search): void {
    this.core.call({ change: [this.id, { releaseSearch: this.#handle(Search, search) }] });
  }

  destroy(): void {
    this.core.forget(this.id);
  }

  /** @internal Makes a call that changes the pool, and gives the handle of what it has created. */
  protected abstract run(call: object, words: Words, encoder: unknown): unknown;

  /** @internal */
  protected readOfSequences(reads: Reads, mostTokens: number): object {
    const starts = reads.map(([sequence, from]) => [this.#handle(Sequence, sequence), whole("position", from)]);
    return { sequences: [starts, whole("mostTokens", mostTokens)] };
  }

  /** @internal */
  protected readOfSearches(searches: readonly Search[]): object {
    if (!Array.isArray(searches)) throw invalid("searches", searches, "an array");
    return { searches: searches.map((search: Search) => this.#handle(Search, search)) };
  }

  #change<Own extends unknown[]>(given: unknown[], change: (words: Words, ...own: Own) => object): unknown {
    const words = new Words();
    return this.run({ change: [this.id, change(words, ...(given.slice(this.#leading) as Own))] }, words, given[0]);
  }

  #handle(kind: typeof Sequence | typeof Search, own: Sequence | Search): unknown {
    if (own instanceof kind && own.pool === this) return own.handle;
    throw invalid(kind === Search ? "search" : "sequence", "not this pool's", "one that it created");
  }
}
