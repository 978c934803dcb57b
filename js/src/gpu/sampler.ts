import { Breakers } from "../breakers.js";
import { Core } from "../core.js";
import { invalid, SamplerError } from "../errors.js";
import { Packer } from "../packer.js";
import type { Pool } from "../pooled.js";
import type { Request } from "../request.js";
import type { Ids, Layout, Sample } from "../types.js";
import { inputsOf, resourcesOf } from "./batch.js";
import { type Loaded, type Plan, type Resources, Runner } from "./runner.js";
import { Roster } from "./roster.js";
import { Sequences } from "./sequences.js";
import type { BatchOptions, Readback } from "./types.js";
import { compiled } from "./wasm.js";

/** A batch that has been recorded. */
export interface Step {
  /** Where its tokens go. Unless you named a buffer this is the sampler's own, which each step overwrites. */
  tokens: { buffer: GPUBuffer; offset: number };
  dispatches: number;
}

/** What a sampler has created. None of it grows in a steady loop. */
export interface Stats {
  pipelines: number;
  buffers: number;
  wasmBytes: number;
}

interface Planned {
  loaded: Loaded;
  resources: Resources;
  offset: number;
}

/** Turns logits in a `GPUBuffer` into tokens, on your device. */
export class Sampler {
  readonly #runner: Runner;
  readonly #pools = new Set<WeakRef<Sequences>>();
  /** The latest `sample` that waits for a kernel. Later ones wait for it, so that they submit in order. */
  #waiting: Promise<unknown> | undefined;

  private constructor(runner: Runner) {
    this.#runner = runner;
  }

  /** The default limits are enough, and it needs no feature. */
  static async create(device: GPUDevice): Promise<Sampler> {
    if (typeof (device as Partial<GPUDevice> | undefined)?.createBuffer !== "function")
      throw invalid("device", device, "a GPUDevice, as from `await adapter.requestDevice()`");
    const core = await Core.create(compiled(), "sampler");
    const { limits } = device;
    const bytes = Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize);
    const alignment = Math.max(limits.minStorageBufferOffsetAlignment, limits.minUniformBufferOffsetAlignment);
    const isSoftware = (device as Partial<GPUDevice>).adapterInfo?.isFallbackAdapter === true;
    core.call({ open: [bytes, alignment, limits.maxComputeWorkgroupsPerDimension, isSoftware] });
    return new Sampler(new Runner(device, core));
  }

  /**
   * Submits a batch and gives its samples. If a kernel is yet to be compiled it submits only after
   * that, so leave the logits alone until it resolves.
   */
  async sample(
    logits: GPUBuffer,
    layout: Layout,
    requests: readonly Request[] | Roster,
    options: BatchOptions = {},
  ): Promise<Sample[]> {
    const { device, core } = this.#runner;
    const decoder = core.newId();
    try {
      const planned = this.#plan(logits, layout, requests, options, decoder);
      const turn = this.#turn(planned);
      if (turn) await turn;
      this.#runner.mustBeAlive();
      device.pushErrorScope("validation");
      const encoder = device.createCommandEncoder({ label: "logit-sampler" });
      let readback: Readback<Sample[]>, refusal: Promise<GPUError | null>;
      try {
        this.#record(encoder, planned);
        readback = this.#runner.readBack(encoder, planned.loaded.plan, decoder);
        this.submit(encoder);
      } finally {
        refusal = device.popErrorScope().catch(() => null);
      }
      return await readback.read().catch(async (error: unknown) => {
        // With a buffer missing the browser refuses the batch too, but that is not the cause.
        const cause = error instanceof SamplerError && error.code === "OutOfMemory" ? null : await refusal;
        throw cause ? new SamplerError("Refused", `the browser refused the batch: ${cause.message}`, { cause }) : error;
      });
    } catch (error) {
      core.forget(decoder);
      throw error;
    }
  }

  /**
   * Records a batch into your encoder, in a compute pass of its own, with no readback. It throws if
   * the batch is wrong, and then records nothing. Follow it with `submit` or `recycle`.
   */
  encode(
    encoder: GPUCommandEncoder,
    logits: GPUBuffer,
    layout: Layout,
    requests: readonly Request[] | Roster,
    options: BatchOptions = {},
  ): Step {
    return this.#record(encoder, this.#plan(logits, layout, requests, options, null));
  }

  /** As `encode`, and also copies the samples to the host once the encoder is submitted. */
  encodeWithReadback(
    encoder: GPUCommandEncoder,
    logits: GPUBuffer,
    layout: Layout,
    requests: readonly Request[] | Roster,
    options: BatchOptions = {},
  ): Step & Readback<Sample[]> {
    const decoder = this.#runner.core.newId();
    const planned = this.#plan(logits, layout, requests, options, decoder);
    return {
      ...this.#record(encoder, planned),
      ...this.#runner.readBack<Sample[]>(encoder, planned.loaded.plan, decoder),
    };
  }

  /** Finishes the encoder, submits it and recycles it. */
  submit(encoder: GPUCommandEncoder): void {
    this.#runner.device.queue.submit([encoder.finish()]);
    this.recycle(encoder);
  }

  /**
   * Says that you have submitted the encoder, or never will, so that its small buffers can serve
   * later steps. WebGPU has no way to tell. Without it they are left to the garbage collector.
   */
  recycle(encoder: GPUCommandEncoder): void {
    this.#runner.recycle(encoder);
  }

  /**
   * Compiles the kernels for requests of these kinds at any settings or, with none, for every
   * request. After it no `encode` holds up the queue to compile.
   */
  async warm(
    layout: Layout,
    requests: readonly Request[] = [],
    onProgress?: (done: number, total: number) => void,
  ): Promise<void> {
    const { core, kernels } = this.#runner;
    this.#runner.mustBeAlive();
    const packer = new Packer(core, requests);
    const inputs = inputsOf({ size: 0, usage: GPUBufferUsage.STORAGE }, layout, {});
    const wanted = packer.send<number[]>({ kernels: [packer.packed, inputs] }).value;
    let done = 0;
    await Promise.all(wanted.map((kernel) => kernels.compile(kernel).then(() => onProgress?.(++done, wanted.length))));
    this.#runner.mustBeAlive();
  }

  /** Room on the GPU for `count` histories of up to `capacity` tokens, at 8 bytes a token. */
  createSequences(count: number, capacity: number): Sequences {
    this.#runner.mustBeAlive();
    const pool = new Sequences(this.#runner, count, capacity);
    for (const known of this.#pools) if (!known.deref()) this.#pools.delete(known);
    this.#pools.add(new WeakRef(pool));
    return pool;
  }

  /** Copies requests that are to stay from step to step. */
  createRoster(requests: readonly Request[] = []): Roster {
    return new Roster(this.#runner.core, requests);
  }

  createBreakers(sequences: readonly Ids[]): Breakers {
    return new Breakers(this.#runner.core, sequences);
  }

  stats(): Stats {
    const { kernels, memory, core } = this.#runner;
    return { pipelines: kernels.count, buffers: memory.created, wasmBytes: core.bytes };
  }

  /** Destroys its buffers and its pools. What was submitted still arrives, and your device lives on. */
  destroy(): void {
    this.#runner.destroy();
    for (const pool of this.#pools) pool.deref()?.destroy();
  }

  #plan(
    logits: GPUBuffer,
    layout: Layout,
    requests: readonly Request[] | Roster,
    options: BatchOptions,
    decoder: number | null,
  ): Planned {
    this.#runner.mustBeAlive();
    const inputs = inputsOf(logits, layout, options);
    const [loaded, pool] =
      requests instanceof Roster
        ? this.#loadRoster(requests, inputs, layout.vocab, decoder)
        : this.#load(requests, inputs, decoder);
    const resources = { ...resourcesOf(logits, options), sequences: (pool as Sequences | undefined)?.buffer };
    return { loaded, resources, offset: (options.tokens ?? options.output)?.offset ?? 0 };
  }

  #load(requests: readonly Request[], inputs: object, decoder: number | null): [Loaded, Pool | undefined] {
    const packer = new Packer(this.#runner.core, requests);
    const loaded = this.#runner.load(packer.send<Plan>({ plan: [[packer.packed, inputs], decoder] }));
    return [loaded, packer.pool];
  }

  #loadRoster(roster: Roster, inputs: object, vocab: number, decoder: number | null): [Loaded, Pool | undefined] {
    if (roster.core !== this.#runner.core) throw invalid("the roster", "another sampler's", "this sampler's");
    const [reply, earlier] = [roster.plan(inputs, vocab, decoder), roster.upload];
    roster.upload = undefined;
    const loaded = this.#runner.load(reply, earlier);
    roster.upload = loaded.upload.hold();
    earlier?.release();
    return [loaded, roster.pool];
  }

  /** What a plan must wait for before it is submitted, if anything. */
  #turn({ loaded }: Planned): Promise<unknown> | undefined {
    const { kernels } = this.#runner;
    const missing = loaded.plan.dispatches.map(([kernel]) => kernel).filter((kernel) => !kernels.has(kernel));
    if (missing.length === 0 && !this.#waiting) return undefined;
    const ready = Promise.all(missing.map((kernel) => kernels.compile(kernel)));
    const turn = Promise.allSettled([this.#waiting, ready]).then(() => ready);
    const settled: Promise<unknown> = Promise.allSettled([turn]).then(() => {
      if (this.#waiting === settled) this.#waiting = undefined;
    });
    this.#waiting = settled;
    return turn;
  }

  #record(encoder: GPUCommandEncoder, { loaded, resources, offset }: Planned): Step {
    const named = resources.tokens ?? resources.output;
    const buffer = named ?? (resources.tokens = this.#runner.memory.shared("tokens", loaded.plan.tokensBytes));
    this.#runner.record(encoder, loaded, resources);
    return { tokens: { buffer, offset }, dispatches: loaded.plan.dispatches.length };
  }
}
