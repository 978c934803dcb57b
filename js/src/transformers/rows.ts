// Copies of a batch's rows. A row is one of `count` equal parts of a tensor, so its heads may share the first axis.

import { SamplerError } from "../errors.js";
import { bytesOf } from "../words.js";
import { isOnGpu, library, type Tensor } from "./library.js";

/** No row is both copied from and copied to, so the order does not matter. */
export type Move = readonly [from: number, to: number];

export function repeatRows(tensor: Tensor, count: number, times: number): Tensor {
  const each = (tensor.dims[0] ?? 0) / count;
  const rows = Array.from({ length: count }, (_, row) => tensor.slice([row * each, (row + 1) * each]));
  return library.cat(
    rows.flatMap((row) => Array<Tensor>(times).fill(row)),
    0,
  );
}

export function moveRowsOnHost(tensors: readonly Tensor[], count: number, moves: readonly Move[]): void {
  for (const tensor of tensors.filter((tensor) => !isOnGpu(tensor))) {
    const bytes = bytesOf(tensor.data as ArrayBufferView);
    const each = bytes.length / count;
    for (const [from, to] of moves) bytes.copyWithin(to * each, from * each, (from + 1) * each);
  }
}

export function moveRowsOnGpu(
  device: GPUDevice,
  tensors: readonly Tensor[],
  count: number,
  moves: readonly Move[],
): void {
  const onGpu = tensors.filter(isOnGpu).map((tensor) => ({ tensor, each: rowBytes(tensor, count) }));
  if (onGpu.length === 0 || moves.length === 0) return;
  // WebGPU does not copy within one buffer.
  const stopover = device.createBuffer({
    label: "logit-sampler cache row",
    size: Math.max(...onGpu.map(({ each }) => each)),
    usage: GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST,
  });
  const encoder = device.createCommandEncoder({ label: "logit-sampler" });
  for (const { tensor, each } of onGpu) {
    const buffer = tensor.ort_tensor.gpuBuffer;
    for (const [from, to] of moves) {
      encoder.copyBufferToBuffer(buffer, from * each, stopover, 0, each);
      encoder.copyBufferToBuffer(stopover, 0, buffer, to * each, each);
    }
  }
  device.queue.submit([encoder.finish()]);
  stopover.destroy();
}

function rowBytes({ type, size }: Tensor, count: number): number {
  const bits = Number(/\d+$/.exec(type)?.[0] ?? 8);
  const bytes = (size * bits) / 8 / count;
  if (bytes % 4 === 0) return bytes;
  throw new SamplerError("Unsupported", `a row of the cache has ${bytes} bytes, but the GPU copies only whole words`);
}
