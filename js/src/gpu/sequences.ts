import type { Core } from "../core.js";
import { whole } from "../errors.js";
import { readOfSearches, readOfSequences, Search, searchIn, Sequence, sequenceIn } from "../pooled.js";
import type { Ids, SearchUpdate, SequenceUpdate } from "../types.js";
import { Words } from "../words.js";
import type { Plan, Runner } from "./runner.js";
import type { Readback } from "./types.js";

/**
 * A pool of histories that live on the GPU, so that many steps can be recorded with no readback
 * between them. Its changes take effect in encoder order, among those steps.
 */
export class Sequences {
  /** @internal */
  readonly core: Core;
  /** @internal */
  readonly id: number;
  /** @internal */
  readonly buffer: GPUBuffer;
  readonly #runner: Runner;

  /** @internal */
  constructor(runner: Runner, count: number, capacity: number) {
    this.#runner = runner;
    this.core = runner.core;
    this.id = this.core.newId();
    const pool = [this.id, whole("count", count), whole("capacity", capacity)];
    this.buffer = runner.memory.create("sequences", this.core.call<number>({ pool }).value);
  }

  /** Starts a sequence from its prompt and whatever it has output already. */
  create(encoder: GPUCommandEncoder, prompt: Ids, output: Ids = []): Sequence<Sequences> {
    const words = new Words();
    const create = [words.add("prompt", prompt), words.add("output", output)];
    return new Sequence(this, this.#change(encoder, { create }, words).started);
  }

  /** Starts a sequence as a copy of `parent`. Give each fork a `stream`, or those that share a seed draw alike. */
  fork(encoder: GPUCommandEncoder, parent: Sequence): Sequence<Sequences> {
    return new Sequence(this, this.#change(encoder, { fork: sequenceIn(this, parent) }).started);
  }

  /** Adds tokens to the output, such as those that a grammar forces. */
  append(encoder: GPUCommandEncoder, sequence: Sequence, tokens: Ids): void {
    const words = new Words();
    this.#change(encoder, { append: [sequenceIn(this, sequence), words.add("tokens", tokens)] }, words);
  }

  /** Adds tokens to the prompt, such as a chat's next turn. What was output becomes prompt too. */
  appendPrompt(encoder: GPUCommandEncoder, sequence: Sequence, tokens: Ids): void {
    const words = new Words();
    this.#change(encoder, { appendPrompt: [sequenceIn(this, sequence), words.add("tokens", tokens)] }, words);
  }

  /** Cuts a sequence back to `length` tokens, prompt included, and lets it go on if it had finished. */
  truncate(encoder: GPUCommandEncoder, sequence: Sequence, length: number): void {
    this.#change(encoder, { truncate: [sequenceIn(this, sequence), whole("length", length)] });
  }

  /** Frees its slot. Work that is recorded before the slot's next use still sees the sequence. */
  release(sequence: Sequence): void {
    this.core.call({ change: [this.id, { release: sequenceIn(this, sequence) }] });
  }

  /** Reads up to `mostTokens` of each sequence, from the position beside it on. It consumes nothing. */
  readBack(
    encoder: GPUCommandEncoder,
    reads: readonly (readonly [Sequence, number])[],
    mostTokens: number,
  ): Readback<SequenceUpdate[]> {
    return this.#read(encoder, readOfSequences(this, reads, mostTokens));
  }

  /** Starts a beam search. It takes two sequences for each beam, which must hold the prompt and `maxTokens`. */
  createSearch(encoder: GPUCommandEncoder, prompt: Ids, beams: number): Search<Sequences> {
    const words = new Words();
    const createSearch = [words.add("prompt", prompt), whole("beams", beams)];
    return new Search(this, beams, this.#change(encoder, { createSearch }, words).started);
  }

  /** Reads each search's hypotheses so far, and whether it is done. */
  readSearches(encoder: GPUCommandEncoder, searches: readonly Search[]): Readback<SearchUpdate[]> {
    return this.#read(encoder, readOfSearches(this, searches));
  }

  releaseSearch(search: Search): void {
    this.core.call({ change: [this.id, { releaseSearch: searchIn(this, search) }] });
  }

  destroy(): void {
    this.core.forget(this.id);
    this.buffer.destroy();
  }

  #change(encoder: GPUCommandEncoder, change: object, words?: Words): Plan {
    return this.#record(encoder, { change: [this.id, change] }, words);
  }

  #read<T>(encoder: GPUCommandEncoder, read: object): Readback<T> {
    const decoder = this.core.newId();
    return this.#runner.readBack(encoder, this.#record(encoder, { read: [this.id, read, decoder] }), decoder);
  }

  #record(encoder: GPUCommandEncoder, call: object, words?: Words): Plan {
    this.#runner.mustBeAlive();
    const planned = this.core.call<Plan>(call, words);
    this.#runner.record(encoder, this.#runner.load(planned), { sequences: this.buffer });
    return planned.value;
  }
}
