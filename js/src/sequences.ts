import { Words } from "./core.js";
import { invalid, whole } from "./errors.js";
import type { Handle, Plan, Runner } from "./runner.js";
import type { Finish, Ids, Readback } from "./types.js";

/** A history on the GPU. Its pool creates it, and a request names it. */
export class Sequence {
  readonly pool: Sequences;
  /** @internal */
  readonly handle: Handle | null;

  /** @internal */
  constructor(pool: Sequences, handle: Handle | null) {
    this.pool = pool;
    this.handle = handle;
  }
}

/** Part of a sequence, read back. */
export interface SequenceUpdate {
  /** `stale` if the encoder that created the sequence did not run. */
  status: "ok" | "stale";
  tokens: number[];
  /** For each token, its logprob if its request asked for logprobs. */
  logprobs: (number | null)[];
  /** Of the whole sequence, prompt included. */
  length: number;
  finish: Finish | null;
}

/**
 * A pool of histories that live on the GPU, so that many steps can be recorded with no readback
 * between them. Its changes take effect in encoder order, among those steps.
 */
export class Sequences {
  /** @internal */
  readonly runner: Runner;
  /** @internal */
  readonly id: number;
  /** @internal */
  readonly buffer: GPUBuffer;

  /** @internal */
  constructor(runner: Runner, count: number, capacity: number) {
    this.runner = runner;
    this.id = runner.core.newId();
    const pool = [this.id, whole("count", count), whole("capacity", capacity)];
    this.buffer = runner.memory.create("sequences", runner.core.call<number>({ pool }).value);
  }

  /** Starts a sequence from its prompt and whatever it has output already. */
  create(encoder: GPUCommandEncoder, prompt: Ids, output: Ids = []): Sequence {
    const words = new Words();
    const create = [words.add("prompt", prompt), words.add("output", output)];
    return new Sequence(this, this.#change(encoder, { create }, words).started);
  }

  /** Starts a sequence as a copy of `parent`. Give each fork a `stream`, or those that share a seed draw alike. */
  fork(encoder: GPUCommandEncoder, parent: Sequence): Sequence {
    return new Sequence(this, this.#change(encoder, { fork: this.#handle(parent) }).started);
  }

  /** Adds tokens to the output, such as those that a grammar forces. */
  append(encoder: GPUCommandEncoder, sequence: Sequence, tokens: Ids): void {
    const words = new Words();
    this.#change(encoder, { append: [this.#handle(sequence), words.add("tokens", tokens)] }, words);
  }

  /** Adds tokens to the prompt, such as a chat's next turn. What was output becomes prompt too. */
  appendPrompt(encoder: GPUCommandEncoder, sequence: Sequence, tokens: Ids): void {
    const words = new Words();
    this.#change(encoder, { appendPrompt: [this.#handle(sequence), words.add("tokens", tokens)] }, words);
  }

  /** Cuts a sequence back to `length` tokens, prompt included, and lets it go on if it had finished. */
  truncate(encoder: GPUCommandEncoder, sequence: Sequence, length: number): void {
    this.#change(encoder, { truncate: [this.#handle(sequence), whole("length", length)] });
  }

  /** Frees its slot. Work that is recorded before the slot's next use still sees the sequence. */
  release(sequence: Sequence): void {
    this.runner.core.call({ change: [this.id, { release: this.#handle(sequence) }] });
  }

  /** Reads up to `mostTokens` of each sequence, from the position beside it on. It consumes nothing. */
  readBack(
    encoder: GPUCommandEncoder,
    reads: readonly (readonly [Sequence, number])[],
    mostTokens: number,
  ): Readback<SequenceUpdate[]> {
    const decoder = this.runner.core.newId();
    const starts = reads.map(([sequence, from]) => [this.#handle(sequence), whole("position", from)]);
    const plan = this.#change(encoder, { read: [decoder, starts, whole("mostTokens", mostTokens)] });
    return this.runner.readBack(encoder, plan, decoder);
  }

  destroy(): void {
    this.runner.core.forget(this.id);
    this.buffer.destroy();
  }

  #handle(sequence: Sequence): Handle | null {
    if (sequence instanceof Sequence && sequence.pool === this) return sequence.handle;
    throw invalid("sequence", "not this pool's", "one that it created");
  }

  #change(encoder: GPUCommandEncoder, change: object, words?: Words): Plan {
    this.runner.mustBeAlive();
    const planned = this.runner.core.call<Plan>({ change: [this.id, change] }, words);
    this.runner.record(encoder, planned, { sequences: this.buffer });
    return planned.value;
  }
}
