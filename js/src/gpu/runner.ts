// Binds and dispatches the core's plans, and brings their results back.

import type { Core, Reply } from "../core.js";
import { SamplerError } from "../errors.js";
import { Words } from "../words.js";
import { Kernels } from "./kernels.js";
import { Memory } from "./memory.js";
import type { Readback } from "./types.js";

export interface Plan {
  groups: [binding: number, resource: string, offset: number, size: number][][];
  dispatches: [kernel: number, group: number, x: number, y: number][];
  scratchBytes: number;
  resultsBytes: number;
  tokensBytes: number;
  /** Where among the reply's words the step's own upload starts, in bytes. */
  stepOffset: number;
  /** The words are the step's alone, since an earlier one has uploaded the rest. */
  isUploaded: boolean;
  /** The handle of a sequence or a search that the plan creates. */
  started: unknown;
}

/** The caller's buffers, by the core's names for them. */
export type Resources = Record<string, GPUBuffer | undefined>;

/** A leased buffer, which goes back once each encoder and roster that holds it has let go. */
export class Upload {
  readonly buffer: GPUBuffer;
  readonly #memory: Memory;
  #holders = 0;

  constructor(memory: Memory, bytes: number) {
    this.buffer = memory.lease("upload", bytes);
    this.#memory = memory;
  }

  get isUsable(): boolean {
    return this.#memory.serves(this.buffer, 0);
  }

  hold(): this {
    this.#holders++;
    return this;
  }

  release(): void {
    if (--this.#holders === 0) this.#memory.giveBack("upload", this.buffer);
  }
}

/** A plan that is on its way to the device. It holds both uploads, which may be one. */
export interface Loaded {
  plan: Plan;
  upload: Upload;
  stepUpload: Upload;
}

export class Runner {
  readonly device: GPUDevice;
  readonly core: Core;
  readonly kernels: Kernels;
  readonly memory: Memory;
  /** `writeBuffer` runs ahead of the next submit, so an upload is an encoder's until that is submitted. */
  readonly #uploads = new WeakMap<GPUCommandEncoder, Upload[]>();
  /** The buffers of the plan that was recorded last. */
  #bound: Resources = {};
  readonly #unread = new FinalizationRegistry<number>((decoder) => this.core.forget(decoder));
  /** It is shared with the wait for the device's loss, which must not keep the whole runner alive. */
  readonly #end: { error?: SamplerError } = {};

  constructor(device: GPUDevice, core: Core) {
    this.device = device;
    this.core = core;
    this.kernels = new Kernels(device, core);
    this.memory = new Memory(device);
    void watchForLoss(device, this.#end);
  }

  mustBeAlive(): void {
    if (this.#end.error) throw this.#end.error;
  }

  destroy(): void {
    this.#end.error = new SamplerError("Destroyed", "the sampler was destroyed");
    this.memory.destroy();
  }

  /** It must come before any other call to the core, which would end the view. `earlier` is a roster's. */
  load({ value: plan, words }: Reply<Plan>, earlier?: Upload): Loaded {
    const stepUpload = new Upload(this.memory, words.byteLength).hold();
    this.device.queue.writeBuffer(stepUpload.buffer, 0, words);
    return { plan, upload: (plan.isUploaded && earlier ? earlier : stepUpload).hold(), stepUpload };
  }

  record(encoder: GPUCommandEncoder, { plan, upload, stepUpload }: Loaded, resources: Resources): void {
    const { device, memory } = this;
    const uploads = this.#uploads.get(encoder) ?? [];
    this.#uploads.set(encoder, uploads);
    uploads.push(upload, stepUpload);
    this.#bound = {
      ...resources,
      upload: upload.buffer,
      stepUpload: stepUpload.buffer,
      scratch: memory.shared("scratch", plan.scratchBytes),
      results: memory.shared("results", plan.resultsBytes),
    };

    const groups: GPUBindGroup[] = [];
    const pass = encoder.beginComputePass({ label: "logit-sampler" });
    for (const [kernel, group, x, y] of plan.dispatches) {
      const { pipeline, layout } = this.kernels.get(kernel);
      groups[group] ??= device.createBindGroup({
        layout,
        entries: (plan.groups[group] ?? []).map(([binding, resource, offset, size]) => ({
          binding,
          resource: {
            buffer: this.#bound[resource] as GPUBuffer,
            offset: offset + (resource === "stepUpload" ? plan.stepOffset : 0),
            size,
          },
        })),
      });
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, groups[group]);
      pass.dispatchWorkgroups(x, y);
    }
    pass.end();
  }

  recycle(encoder: GPUCommandEncoder): void {
    for (const upload of this.#uploads.get(encoder) ?? []) upload.release();
    this.#uploads.delete(encoder);
  }

  /** Copies the results of the plan that was recorded last, before the next overwrites them. */
  readBack<T>(encoder: GPUCommandEncoder, plan: Plan, decoder: number): Readback<T> {
    // An empty batch still has a word copied, so that it arrives like any other.
    const bytes = Math.max(plan.resultsBytes, 4);
    const staging = this.memory.lease("staging", bytes);
    encoder.copyBufferToBuffer(this.memory.shared("results", bytes), 0, staging, 0, bytes);
    const used = [...Object.values(this.#bound).filter((buffer) => buffer !== undefined), staging];
    let results: Promise<T> | undefined;
    const read = (): Promise<T> => {
      this.#unread.unregister(read);
      this.recycle(encoder);
      return (results ??= this.#fetch<T>(staging, bytes, decoder).catch(async (error: unknown) => {
        throw (await this.memory.failureOf(used)) ?? error;
      }));
    };
    this.#unread.register(read, decoder, read);
    return { read };
  }

  async #fetch<T>(staging: GPUBuffer, bytes: number, decoder: number): Promise<T> {
    try {
      await staging.mapAsync(GPUMapMode.READ, 0, bytes);
    } catch (cause) {
      this.core.forget(decoder);
      staging.destroy();
      // News of a loss may come after the mapping's failure, but not after another trip to the device.
      await Promise.allSettled([this.device.queue.onSubmittedWorkDone()]);
      throw (
        this.#end.error ?? new SamplerError("Refused", `the browser refused the readback: ${String(cause)}`, { cause })
      );
    }
    try {
      const words = new Words();
      words.add("results", new Uint32Array(staging.getMappedRange(0, bytes)));
      return this.core.call<T>({ decode: decoder }, words).value;
    } finally {
      staging.unmap();
      this.memory.giveBack("staging", staging);
    }
  }
}

async function watchForLoss(device: GPUDevice, end: { error?: SamplerError }): Promise<void> {
  const { message } = await device.lost;
  end.error ??= new SamplerError("DeviceLost", `the device was lost: ${message}`);
}
