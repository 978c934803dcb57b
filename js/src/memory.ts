// The buffers that the sampler owns.

import { SamplerError } from "./errors.js";

/** Buffers that are lent out and come back. One that never does is left to the garbage collector. */
type Leased = "upload" | "staging";

/** One buffer each, whose contents only the queue's order has to protect. */
type Shared = "scratch" | "results" | "tokens";

export class Memory {
  created = 0;
  readonly #device: GPUDevice;
  readonly #free: Record<Leased, GPUBuffer[]> = { upload: [], staging: [] };
  readonly #shared: Partial<Record<Shared, GPUBuffer>> = {};
  #isDestroyed = false;

  constructor(device: GPUDevice) {
    this.#device = device;
  }

  create(role: Leased | Shared | "sequences", bytes: number): GPUBuffer {
    const { STORAGE, UNIFORM, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
    const limit = this.#device.limits.maxBufferSize;
    if (bytes > limit)
      throw new SamplerError("TooLarge", `bytes in one buffer: ${bytes} is over the limit of ${limit}`);
    const usage =
      role === "upload" ? STORAGE | UNIFORM | COPY_DST : role === "staging" ? MAP_READ | COPY_DST : STORAGE | COPY_SRC;
    const size = role === "sequences" ? bytes : Math.min(2 ** Math.ceil(Math.log2(Math.max(bytes, 4096))), limit);
    this.created++;
    return this.#device.createBuffer({ label: `logit-sampler ${role}`, size, usage });
  }

  lease(role: Leased, bytes: number): GPUBuffer {
    const latest = this.#free[role].pop();
    if (latest && latest.size >= bytes) return latest;
    latest?.destroy();
    return this.create(role, bytes);
  }

  giveBack(role: Leased, buffer: GPUBuffer): void {
    if (this.#isDestroyed) buffer.destroy();
    else this.#free[role].push(buffer);
  }

  /** One that is outgrown is not destroyed, since an encoder may still hold it. */
  shared(role: Shared, bytes: number): GPUBuffer {
    const known = this.#shared[role];
    return known && known.size >= bytes ? known : (this.#shared[role] = this.create(role, bytes));
  }

  destroy(): void {
    this.#isDestroyed = true;
    for (const buffer of [...Object.values(this.#free).flat(), ...Object.values(this.#shared)]) buffer.destroy();
  }
}
