// The buffers that the sampler owns.

import { SamplerError } from "../errors.js";

/** Buffers that are lent out and come back. One that never does is left to the garbage collector. */
type Leased = "upload" | "staging";

/** One buffer each, whose contents only the queue's order has to protect. */
type Shared = "scratch" | "results" | "tokens";

export class Memory {
  created = 0;
  readonly #device: GPUDevice;
  readonly #free: Record<Leased, GPUBuffer[]> = { upload: [], staging: [] };
  readonly #shared: Partial<Record<Shared, GPUBuffer>> = {};
  /** WebGPU hands out a buffer at once, and says only later that it could not make it. */
  readonly #verdicts = new WeakMap<GPUBuffer, Promise<SamplerError | undefined>>();
  readonly #failed = new WeakSet<GPUBuffer>();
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
    this.#device.pushErrorScope("out-of-memory");
    this.#device.pushErrorScope("validation");
    const buffer = this.#device.createBuffer({ label: `logit-sampler ${role}`, size, usage });
    this.#verdicts.set(buffer, this.#verdict(buffer, this.#device.popErrorScope(), this.#device.popErrorScope()));
    return buffer;
  }

  /** Why the first of these that is its own could not be made, if so. */
  async failureOf(buffers: readonly GPUBuffer[]): Promise<SamplerError | undefined> {
    return (await Promise.all(buffers.flatMap((buffer) => this.#verdicts.get(buffer) ?? []))).find(Boolean);
  }

  lease(role: Leased, bytes: number): GPUBuffer {
    const latest = this.#free[role].pop();
    if (latest && this.serves(latest, bytes)) return latest;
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
    return known && this.serves(known, bytes) ? known : (this.#shared[role] = this.create(role, bytes));
  }

  destroy(): void {
    this.#isDestroyed = true;
    for (const buffer of [...Object.values(this.#free).flat(), ...Object.values(this.#shared)]) buffer.destroy();
  }

  serves(buffer: GPUBuffer, bytes: number): boolean {
    return buffer.size >= bytes && !this.#failed.has(buffer);
  }

  async #verdict(buffer: GPUBuffer, ...scopes: Promise<GPUError | null>[]): Promise<SamplerError | undefined> {
    // Some browsers reject once the device is lost, which is reported on its own.
    const [refusal, shortage] = await Promise.all(scopes).catch(() => []);
    if (refusal ?? shortage) this.#failed.add(buffer);
    const what = `a buffer of ${buffer.size} bytes`;
    if (shortage) return new SamplerError("OutOfMemory", `the device has no memory for ${what}`, { cause: shortage });
    if (refusal)
      return new SamplerError("Refused", `the browser refused ${what}: ${refusal.message}`, { cause: refusal });
    return undefined;
  }
}
