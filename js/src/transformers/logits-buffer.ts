// With `device: "webgpu"` the library keeps only the cache on the GPU, whatever the session's options say.
// The first step's logits tell their shape. From then on the session is handed a buffer to write them to.

import type { Layout } from "../types.js";
import { bytesOf } from "../words.js";
import { lastPositions } from "./backend.js";
import { isOnGpu, type Model, type RuntimeTensor, type Session, type Tensor, type Tensors } from "./library.js";

interface RuntimeTensorClass {
  fromGpuBuffer(buffer: GPUBuffer, options: { dataType: string; dims: number[] }): RuntimeTensor;
}

/** By a tensor that the run is fed, since other calls may use the same session meanwhile. */
const destinations = new WeakMap<RuntimeTensor, RuntimeTensor>();
const redirected = new WeakSet<Session>();

function redirectLogits(session: Session): void {
  if (redirected.has(session) || !session.outputNames.includes("logits")) return;
  redirected.add(session);
  const run = session.run.bind(session);
  session.run = (feeds, ...rest) => {
    const marked = Object.values(feeds).find((feed) => destinations.has(feed));
    if (!marked) return run(feeds, ...rest);
    const fetches = {
      ...Object.fromEntries(session.outputNames.map((name) => [name, null])),
      logits: destinations.get(marked),
    };
    destinations.delete(marked);
    return run(feeds, fetches, ...rest);
  };
}

/** One position of logits for each row of a batch. */
export class LogitsBuffer {
  readonly #device: GPUDevice;
  readonly #buffer: GPUBuffer;
  readonly #rowBytes: number;
  readonly #asTensor: () => RuntimeTensor;

  constructor(model: Model, device: GPUDevice, like: Tensor) {
    Object.values(model.sessions).forEach(redirectLogits);
    const { rows, vocab, dtype } = lastPositions(like);
    this.#device = device;
    this.#rowBytes = vocab * (dtype === "f32" ? 4 : 2);
    this.#buffer = device.createBuffer({
      label: "logit-sampler logits",
      // The runtime's buffers come in steps of 16 bytes.
      size: 16 * Math.ceil((rows * this.#rowBytes) / 16),
      usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST,
    });
    const runtime = like.ort_tensor.constructor as unknown as RuntimeTensorClass;
    const shape = { dataType: like.type, dims: [rows, 1, vocab] };
    this.#asTensor = () => runtime.fromGpuBuffer(this.#buffer, shape);
  }

  /** Takes the last positions of logits that are on the host. */
  upload(logits: Tensor): [GPUBuffer, Layout] {
    const { rows, vocab, dtype } = lastPositions(logits);
    const [bytes, packed] = [bytesOf(logits.data as ArrayBufferView), new Uint8Array(this.#buffer.size)];
    for (let row = 0; row < rows; row++) {
      const end = ((row + 1) * bytes.length) / rows;
      packed.set(bytes.subarray(end - this.#rowBytes, end), row * this.#rowBytes);
    }
    this.#device.queue.writeBuffer(this.#buffer, 0, packed);
    return [this.#buffer, { rows, vocab, dtype }];
  }

  /** The run that is next fed this cache writes its logits here. */
  receiveNext(cache: Tensors): void {
    const marked = Object.values(cache).find(isOnGpu);
    if (marked) destinations.set(marked.ort_tensor, this.#asTensor());
  }

  destroy(): void {
    this.#buffer.destroy();
  }
}
