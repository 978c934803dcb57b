import { invalid, onlyKeys, whole } from "../errors.js";
import { dtypeOf, rowsAt } from "../tensor.js";
import type { Layout } from "../types.js";

/** What is needed of an onnxruntime-web `Tensor`, so that this package need not depend on it. */
export interface OnnxTensor {
  readonly type: string;
  readonly dims: readonly number[];
  readonly location: string;
  readonly gpuBuffer: unknown;
}

export interface OnnxOptions {
  /** Of a 3-D tensor: the position to sample, which may count back from the default of -1, or all of them. */
  position?: number | "all";
  /** The columns from here on are padding. */
  vocab?: number;
}

/**
 * The buffer and the layout of a tensor of `[batch, positions, vocab]`, `[batch, vocab]` or `[vocab]`.
 *
 * ```ts
 * const [sample] = await sampler.sample(...fromOnnx(outputs.logits), [{ topP: 0.9 }]);
 * ```
 */
export function fromOnnx(
  given: OnnxTensor | { readonly ort_tensor: OnnxTensor },
  options: OnnxOptions = {},
): [GPUBuffer, Layout] {
  onlyKeys("options", options, ["position", "vocab"]);
  const { position = -1, vocab } = options;
  // transformers.js wraps the runtime's tensor.
  const tensor = "ort_tensor" in given ? given.ort_tensor : given;
  const { type, dims, location } = tensor;
  if (location !== "gpu-buffer")
    throw invalid("location", location, 'gpu-buffer: see the session\'s "preferredOutputLocation"');
  const dtype = dtypeOf("type", type);
  if (dims.length < 1 || dims.length > 3) throw invalid("dims", `[${dims.join(", ")}]`, "1 to 3 long");
  const columns = dims.at(-1) ?? 0;
  const [batch = 1, positions = 1] = dims.slice(0, -1);
  const layout = { dtype, vocab: whole("vocab", vocab ?? columns, columns) };
  const buffer = tensor.gpuBuffer as GPUBuffer;
  if (position === "all") return [buffer, { ...layout, rows: batch * positions, rowStride: columns }];
  if (!Number.isInteger(position) || position < -positions || position >= positions) {
    throw invalid("position", position, `from ${-positions} to ${positions - 1}, or "all"`);
  }
  return [buffer, { ...layout, ...rowsAt(position, [batch, positions, columns]) }];
}
