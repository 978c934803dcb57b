export { type ErrorCode, SamplerError } from "../errors.js";
export type { Request } from "../request.js";
export type { Engine } from "../types.js";
export { Config, type Overrides, type PassedOver, type ReadOptions } from "./config.js";
export { type Emitted, StopStrings } from "./stop-strings.js";
