// Where an onnxruntime tensor holds its logits, on the GPU or on the host.

import { invalid } from "./errors.js";
import type { Dtype, Layout } from "./types.js";

export function dtypeOf(field: string, type: string): Dtype {
  if (type !== "float32" && type !== "float16") throw invalid(field, type, "float32 or float16");
  return type === "float32" ? "f32" : "f16";
}

/** The rows of `[batch, positions, columns]` at one position, which may count back from -1. */
export function rowsAt(
  position: number,
  [batch = 0, positions = 0, columns = 0]: readonly number[],
): Required<Pick<Layout, "rows" | "offset" | "rowStride">> {
  return {
    rows: batch,
    offset: (position < 0 ? positions + position : position) * columns,
    rowStride: positions * columns,
  };
}
