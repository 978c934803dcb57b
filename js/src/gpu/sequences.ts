import { Pool, type Reads, type Search } from "../pooled.js";
import type { SearchUpdate, SequenceUpdate } from "../types.js";
import type { Words } from "../words.js";
import type { Plan, Runner } from "./runner.js";
import type { Readback } from "./types.js";

/**
 * A pool of histories that live on the GPU, so that many steps can be recorded with no readback
 * between them. Its changes take effect in encoder order, among those steps.
 */
export class Sequences extends Pool<[encoder: GPUCommandEncoder]> {
  /** @internal */
  readonly buffer: GPUBuffer;
  readonly #runner: Runner;

  /** @internal */
  constructor(runner: Runner, count: number, capacity: number) {
    super(runner.core, 1, count, capacity);
    this.#runner = runner;
    this.buffer = runner.memory.create("sequences", this.bytes);
  }

  /** Reads up to `mostTokens` of each sequence, from the position beside it on. It consumes nothing. */
  readBack(encoder: GPUCommandEncoder, reads: Reads, mostTokens: number): Readback<SequenceUpdate[]> {
    return this.#read(encoder, this.readOfSequences(reads, mostTokens));
  }

  /** The same after all that has been submitted, in a submit of its own. Awaited, it is the CPU pool's `read`. */
  async read(reads: Reads, mostTokens: number): Promise<SequenceUpdate[]> {
    const { device } = this.#runner;
    const encoder = device.createCommandEncoder();
    const readback = this.readBack(encoder, reads, mostTokens);
    device.queue.submit([encoder.finish()]);
    return readback.read();
  }

  /** Reads each search's hypotheses so far, and whether it is done. */
  readSearches(encoder: GPUCommandEncoder, searches: readonly Search[]): Readback<SearchUpdate[]> {
    return this.#read(encoder, this.readOfSearches(searches));
  }

  override destroy(): void {
    super.destroy();
    this.buffer.destroy();
  }

  /** @internal */
  protected run(call: object, words: Words, encoder: GPUCommandEncoder): unknown {
    return this.#record(encoder, call, words).started;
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
