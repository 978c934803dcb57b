export type { Breakers } from "./breakers.js";
export { type ErrorCode, SamplerError } from "./errors.js";
export { fromOnnx, type OnnxOptions, type OnnxTensor } from "./onnx.js";
export type { Request } from "./request.js";
export { Sampler, type Stats, type Step } from "./sampler.js";
export type { Sequence, Sequences, SequenceUpdate } from "./sequences.js";
export type * from "./types.js";
