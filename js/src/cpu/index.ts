import type * as pooled from "../pooled.js";
import type { Sequences } from "./sequences.js";
import type { Request as AnyRequest } from "../request.js";

export type { Breakers } from "../breakers.js";
export { type ErrorCode, SamplerError } from "../errors.js";
export type * from "../types.js";
export { Sampler } from "./sampler.js";
export type * from "./types.js";
export type { Sequences };
export type Request = AnyRequest<Sequences>;
export type Search = pooled.Search<Sequences>;
export type Sequence = pooled.Sequence<Sequences>;
