// The pipelines, by the ids that the core gives its kernels.

import type { Core } from "../core.js";
import { SamplerError } from "../errors.js";

interface Source {
  name: string;
  family: number;
  bindings: [binding: number, type: GPUBufferBindingType][];
}

export interface Kernel {
  pipeline: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

export class Kernels {
  readonly #device: GPUDevice;
  readonly #core: Core;
  readonly #layouts = new Map<number, GPUBindGroupLayout>();
  readonly #ready = new Map<number, Kernel>();
  readonly #pending = new Map<number, Promise<void>>();

  constructor(device: GPUDevice, core: Core) {
    this.#device = device;
    this.#core = core;
  }

  get count(): number {
    return this.#ready.size;
  }

  has(id: number): boolean {
    return this.#ready.has(id);
  }

  /** One that is not compiled yet does not block this thread, but holds up the queue. */
  get(id: number): Kernel {
    let kernel = this.#ready.get(id);
    if (!kernel) {
      const { descriptor, layout } = this.#describe(id);
      kernel = { pipeline: this.#device.createComputePipeline(descriptor), layout };
      this.#ready.set(id, kernel);
    }
    return kernel;
  }

  async compile(id: number): Promise<void> {
    if (this.has(id)) return;
    if (!this.#pending.has(id))
      this.#pending.set(
        id,
        this.#compileNow(id).finally(() => this.#pending.delete(id)),
      );
    await this.#pending.get(id);
  }

  async #compileNow(id: number): Promise<void> {
    const { descriptor, layout } = this.#describe(id);
    try {
      this.#ready.set(id, { pipeline: await this.#device.createComputePipelineAsync(descriptor), layout });
    } catch (cause) {
      throw new SamplerError("Refused", `the browser refused the kernel ${descriptor.label}: ${String(cause)}`, {
        cause,
      });
    }
  }

  #describe(id: number): { descriptor: GPUComputePipelineDescriptor; layout: GPUBindGroupLayout } {
    const device = this.#device;
    const { value, text: code } = this.#core.call<Source>({ source: id });
    const entries = value.bindings.map(([binding, type]) => ({
      binding,
      visibility: GPUShaderStage.COMPUTE,
      buffer: { type },
    }));
    const layout = this.#layouts.get(value.family) ?? device.createBindGroupLayout({ label: "logit-sampler", entries });
    this.#layouts.set(value.family, layout);
    const descriptor = {
      label: value.name,
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ label: value.name, code }), entryPoint: "main" },
    };
    return { descriptor, layout };
  }
}
