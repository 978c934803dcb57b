import type { Sequences } from "./gpu/sequences.js";
import type * as pooled from "./pooled.js";
import type { Request as AnyRequest } from "./request.js";

export type { Breakers } from "./breakers.js";
export { type ErrorCode, SamplerError } from "./errors.js";
export { fromOnnx, type OnnxOptions, type OnnxTensor } from "./gpu/onnx.js";
export type { Roster } from "./gpu/roster.js";
export { Sampler, type Stats, type Step } from "./gpu/sampler.js";
export type * from "./gpu/types.js";
export type * from "./types.js";
export type { Sequences };
export type Request = AnyRequest<Sequences>;
export type Search = pooled.Search<Sequences>;
export type Sequence = pooled.Sequence<Sequences>;
