import type { Layout, OutputKind, TokenLayout } from "../types.js";

/** A storage buffer, and a byte offset in it that is a multiple of 4. */
export interface Place {
  buffer: GPUBuffer;
  offset?: number;
}

/** The other buffers of a batch. */
export interface BatchOptions {
  /**
   * Takes one `u32` for each request. If any has drafts, two more arrays follow: how many tokens each
   * emitted, and the tokens themselves, in rows one longer than the longest draft. A search has a
   * slot for each beam. With a search or a tree, a last array gives the row of logits that each token was drawn from.
   */
  tokens?: Place;
  /** Gives `tokens` those three arrays at these sizes, whatever a step holds. */
  tokenLayout?: TokenLayout;
  /** What a request without a token writes there. The default is 0. */
  fallbackToken?: number;
  /**
   * Takes f32 values for each request: a row of them, or the top k and then their ids. Unless `tokens`
   * is given too, nothing is drawn, and the likeliest token stands in for the drawn one in `logprobs`.
   */
  output?: Place & { of: OutputKind };
  masks?: Place & { wordsPerMask: number };
  /** The draft model's logits, or the distributions that its drafts were drawn from. */
  draftRows?: { buffer: GPUBuffer; layout: Layout; areProbabilities?: boolean };
  draftTokens?: Place;
  scoredTokens?: Place;
}

/** Results on their way to the host. */
export interface Readback<T> {
  /** Call it only once the encoder has been submitted. It also recycles the encoder's buffers. */
  read(): Promise<T>;
}
