import { fromOnnx } from "../gpu/onnx.js";
import { Sampler } from "../gpu/sampler.js";
import type { Sequences } from "../gpu/sequences.js";
import type { Request } from "../request.js";
import type { Sample, SearchUpdate } from "../types.js";
import type { Backend, Searches } from "./backend.js";
import { isOnGpu, library, type Model, type Tensor, type Tensors } from "./library.js";
import { LogitsBuffer } from "./logits-buffer.js";
import { type Move, moveRowsOnGpu, moveRowsOnHost } from "./rows.js";

/** The runtime destroys its device with its last model, and makes another for the next. */
const samplers = new WeakMap<GPUDevice, Promise<Sampler>>();

export class OnGpu implements Backend {
  readonly name = "webgpu";
  readonly #model: Model;
  readonly #device: GPUDevice;
  readonly #sampler: Sampler;
  /** For a session that would bring its logits to the host. */
  #logits: LogitsBuffer | undefined;
  #pool: Sequences | undefined;

  private constructor(model: Model, device: GPUDevice, sampler: Sampler) {
    this.#model = model;
    this.#device = device;
    this.#sampler = sampler;
  }

  static async open(model: Model): Promise<OnGpu> {
    const device = (await library.env.backends.onnx.webgpu?.device) as GPUDevice;
    const sampler = samplers.get(device) ?? Sampler.create(device);
    samplers.set(device, sampler);
    return new OnGpu(model, device, await sampler);
  }

  sample(logits: Tensor, requests: readonly Request[]): Promise<Sample[]> {
    if (isOnGpu(logits)) return this.#sampler.sample(...fromOnnx(logits), requests);
    this.#logits ??= new LogitsBuffer(this.#model, this.#device, logits);
    return this.#sampler.sample(...this.#logits.upload(logits), requests);
  }

  expectLogits(cache: Tensors): void {
    this.#logits?.receiveNext(cache);
  }

  startSearches(prompts: readonly Uint32Array[], beams: number, capacity: number): Searches {
    const pool = (this.#pool = this.#sampler.createSequences(2 * beams * prompts.length, capacity));
    const searches = this.#submit((encoder) => prompts.map((prompt) => pool.createSearch(encoder, prompt, beams)));
    const read = (): Promise<SearchUpdate[]> => this.#submit((encoder) => pool.readSearches(encoder, searches)).read();
    return { searches, read };
  }

  moveRows(tensors: readonly Tensor[], count: number, moves: readonly Move[]): void {
    moveRowsOnGpu(this.#device, tensors, count, moves);
    moveRowsOnHost(tensors, count, moves);
  }

  close(): void {
    this.#logits?.destroy();
    this.#pool?.destroy();
  }

  #submit<T>(record: (encoder: GPUCommandEncoder) => T): T {
    const encoder = this.#device.createCommandEncoder({ label: "logit-sampler" });
    const recorded = record(encoder);
    this.#sampler.submit(encoder);
    return recorded;
  }
}
