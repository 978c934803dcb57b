import type { Fields } from "./fields.js";
import type { Search, Sequence } from "./pooled.js";
import type { Ids, IdsInBuffer, Mask } from "./types.js";

/** One token to draw. Every field starts out off. Without a `seed` or a `uniform`, the draw is random. */
export interface Request<Pool = unknown> extends Fields {
  /** The row of logits. The default is the request's own index in the batch, where a search counts once for each beam. */
  row?: number;
  /** Where in the token buffer its token goes, if not at that index. */
  slot?: number;
  /** Only these tokens may be drawn. */
  allowed?: Ids;
  /** The same, as a grammar engine packs it. A token must be allowed by every mask. */
  mask?: Mask;
  /** A history in a pool, in place of `prompt` and `output`. The drawn token extends it. */
  sequence?: Sequence<Pool>;

  /** Tokens to verify before the draw. With n of them the request reads n + 1 rows. It needs a `seed`. */
  draftTokens?: Ids | IdsInBuffer;
  /** Makes them a tree: for each, the earlier one that it follows, or -1. Row i + 1 is then the one after token i. */
  draftParents?: readonly number[];
  /** The first of their n rows among the batch's `draftRows`. Without it each has probability 1. */
  draftRow?: number;
  /** The n uniforms that accept them, in place of the seed's. */
  draftUniforms?: readonly number[];
  /** The tokens that are allowed at each of the n + 1 positions. */
  draftAllowed?: readonly Ids[];
  /** The same, as masks. */
  draftMasks?: readonly Mask[];

  /** The beam search to advance, which gives the default for `beams`. */
  search?: Search<Pool>;
  /** A mask for each beam. */
  beamMasks?: readonly Mask[];
}
