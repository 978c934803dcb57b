import type { Layout, OutputKind, TokenLayout } from "../types.js";

/** A `Float16Array`, which not every TypeScript library declares. */
interface Halves extends ArrayBufferView {
  readonly [Symbol.toStringTag]: "Float16Array";
  readonly length: number;
}

/** A `Uint16Array` holds the bits of `"f16"` or `"bf16"`, and its layout must say which. */
export type Logits = Float32Array | Uint16Array | Halves;

/** The other arrays of a batch. */
export interface BatchOptions {
  /** Takes the tokens, laid out as in the GPU's token buffer. */
  tokens?: Uint32Array | Int32Array;
  /** Fixes that layout, whatever a step holds. */
  tokenLayout?: TokenLayout;
  /** What a request without a token writes there. The default is 0. */
  fallbackToken?: number;
  /**
   * Takes values for each request: a row of them, or the top k and then the bits of their ids. Unless
   * `tokens` is given too, nothing is drawn, and the likeliest token stands in for the drawn one in `logprobs`.
   */
  output?: { values: Float32Array; of: OutputKind };
  masks?: { values: Uint32Array | Int32Array; wordsPerMask: number };
  /** The draft model's logits, or the distributions that its drafts were drawn from. */
  draftRows?: { values: Logits; layout: Layout; areProbabilities?: boolean };
  draftTokens?: Uint32Array | Int32Array;
  scoredTokens?: Uint32Array | Int32Array;
}
