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
  /** The handle of a sequence or a search that the plan creates. */
  started: unknown;
}

/** The caller's buffers, by the core's names for them. */
export type Resources = Record<string, GPUBuffer | undefined>;

export class Runner {
  readonly device: GPUDevice;
  readonly core: Core;
  readonly kernels: Kernels;
  readonly memory: Memory;
  /** `writeBuffer` runs ahead of the next submit, so an upload is an encoder's until that is submitted. */
  readonly #uploads = new WeakMap<GPUCommandEncoder, GPUBuffer[]>();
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

  record(encoder: GPUCommandEncoder, { value: plan, words }: Reply<Plan>, resources: Resources): void {
    const { device, memory } = this;
    const uploads = this.#uploads.get(encoder) ?? [];
    this.#uploads.set(encoder, uploads);
    const upload = memory.lease("upload", words.byteLength);
    uploads.push(upload);
    // Before any other call to the core, which would end the view.
    device.queue.writeBuffer(upload, 0, words);
    this.#bound = {
      ...resources,
      upload,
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
          resource: { buffer: this.#bound[resource] as GPUBuffer, offset, size },
        })),
      });
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, groups[group]);
      pass.dispatchWorkgroups(x, y);
    }
    pass.end();
  }

  recycle(encoder: GPUCommandEncoder): void {
    for (const upload of this.#uploads.get(encoder) ?? []) this.memory.giveBack("upload", upload);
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
