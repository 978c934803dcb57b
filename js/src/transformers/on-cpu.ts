import { Sampler } from "../cpu/sampler.js";
import type { Sequences } from "../cpu/sequences.js";
import type { Logits } from "../cpu/types.js";
import type { Request } from "../request.js";
import type { Sample } from "../types.js";
import { type Backend, lastPositions, type Searches } from "./backend.js";
import { download, type Tensor } from "./library.js";
import { moveRowsOnHost } from "./rows.js";

let shared: Promise<Sampler> | undefined;

export class OnCpu implements Backend {
  readonly name = "wasm";
  readonly sampler: Sampler;
  readonly moveRows = moveRowsOnHost;
  #pool: Sequences | undefined;

  private constructor(sampler: Sampler) {
    this.sampler = sampler;
  }

  static async open(): Promise<OnCpu> {
    return new OnCpu(await (shared ??= Sampler.create()));
  }

  async sample(logits: Tensor, requests: readonly Request[]): Promise<Sample[]> {
    return this.sampler.sample((await download(logits)).data as Logits, lastPositions(logits), requests);
  }

  startSearches(prompts: readonly Uint32Array[], beams: number, capacity: number): Searches {
    const pool = (this.#pool = this.sampler.createSequences(2 * beams * prompts.length, capacity));
    const searches = prompts.map((prompt) => pool.createSearch(prompt, beams));
    return { searches, read: () => Promise.resolve(pool.readSearches(searches)) };
  }

  close(): void {
    this.#pool?.destroy();
  }
}
