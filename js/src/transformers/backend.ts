// The two samplers behind one face. Each is loaded only when a call needs it.

import { invalid } from "../errors.js";
import type { Search } from "../pooled.js";
import type { Request } from "../request.js";
import { dtypeOf, rowsAt } from "../tensor.js";
import type { Layout, Sample, SearchUpdate } from "../types.js";
import type { Tensor, Tensors } from "./library.js";
import type { Move } from "./rows.js";
import type { Step } from "./step.js";

export interface Searches {
  searches: Search[];
  read(): Promise<SearchUpdate[]>;
}

/** It serves one call of `generate`. */
export interface Backend {
  readonly name: Step["backend"];
  /** The requests' rows are those of the batch, at their last position. */
  sample(logits: Tensor, requests: readonly Request[]): Promise<Sample[]>;
  /** Goes before each `forward` but the first, with the cache that it will be given. */
  expectLogits?(cache: Tensors): void;
  startSearches(prompts: readonly Uint32Array[], beams: number, capacity: number): Searches;
  moveRows(tensors: readonly Tensor[], count: number, moves: readonly Move[]): void;
  close(): void;
}

export function lastPositions({ type, dims }: Tensor): Required<Layout> {
  if (dims.length !== 3) throw invalid("logits", `[${dims.join(", ")}]`, "[batch, positions, vocab]");
  return { dtype: dtypeOf("logits", type), vocab: dims[2] ?? 0, ...rowsAt(-1, dims) };
}
