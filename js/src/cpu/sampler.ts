import { Breakers } from "../breakers.js";
import { Core } from "../core.js";
import { Packer } from "../packer.js";
import type { Request } from "../request.js";
import type { Ids, Layout, Sample } from "../types.js";
import { addArrays, copyBack } from "./batch.js";
import { Sequences } from "./sequences.js";
import type { BatchOptions, Logits } from "./types.js";
import { compiled } from "./wasm.js";

/** Turns logits in a typed array into tokens, on this thread. The garbage collector frees it. */
export class Sampler {
  readonly #core: Core;

  private constructor(core: Core) {
    this.#core = core;
  }

  static async create(): Promise<Sampler> {
    return new Sampler(await Core.create(compiled(), "sampler"));
  }

  /** Gives a sample for each request, in order. It throws if the batch is wrong, and then changes nothing. */
  sample(logits: Logits, layout: Layout, requests: readonly Request[], options: BatchOptions = {}): Sample[] {
    const packer = new Packer(this.#core, requests);
    const arrays = addArrays(packer.words, logits, layout, options);
    const { value: samples, words } = packer.send<Sample[]>({ sample: [packer.packed, arrays] });
    copyBack(words, options);
    return samples;
  }

  /** Room for `count` histories of up to `capacity` tokens. Each takes 29 bytes a token while it lives. */
  createSequences(count: number, capacity: number): Sequences {
    return new Sequences(this.#core, count, capacity);
  }

  createBreakers(sequences: readonly Ids[]): Breakers {
    return new Breakers(this.#core, sequences);
  }

  /** Its memory does not grow in a steady loop. */
  stats(): { wasmBytes: number } {
    return { wasmBytes: this.#core.bytes };
  }
}
