// What a pool of either back end hands out.

import type { Core } from "./core.js";
import { invalid, whole } from "./errors.js";

/** @internal */
export interface PoolInCore {
  readonly core: Core;
  readonly id: number;
}

/** A history. Its pool creates it, and a request names it. */
export class Sequence<Pool = unknown> {
  readonly pool: Pool;
  /** @internal */
  readonly handle: unknown;

  /** @internal */
  constructor(pool: Pool, handle: unknown) {
    this.pool = pool;
    this.handle = handle;
  }
}

/** A beam search's beams and hypotheses. Its pool creates it, and a request names it. */
export class Search<Pool = unknown> {
  readonly pool: Pool;
  readonly beams: number;
  /** @internal */
  readonly handle: unknown;

  /** @internal */
  constructor(pool: Pool, beams: number, handle: unknown) {
    this.pool = pool;
    this.beams = beams;
    this.handle = handle;
  }
}

/** @internal */
export function sequenceIn(pool: PoolInCore, sequence: Sequence): unknown {
  if (sequence instanceof Sequence && sequence.pool === pool) return sequence.handle;
  throw invalid("sequence", "not this pool's", "one that it created");
}

/** @internal */
export function searchIn(pool: PoolInCore, search: Search): unknown {
  if (search instanceof Search && search.pool === pool) return search.handle;
  throw invalid("search", "not this pool's", "one that it created");
}

/** @internal */
export function readOfSequences(
  pool: PoolInCore,
  reads: readonly (readonly [Sequence, number])[],
  mostTokens: number,
): object {
  const starts = reads.map(([sequence, from]) => [sequenceIn(pool, sequence), whole("position", from)]);
  return { sequences: [starts, whole("mostTokens", mostTokens)] };
}

/** @internal */
export function readOfSearches(pool: PoolInCore, searches: readonly Search[]): object {
  if (!Array.isArray(searches)) throw invalid("searches", searches, "an array");
  return { searches: searches.map((search: Search) => searchIn(pool, search)) };
}
