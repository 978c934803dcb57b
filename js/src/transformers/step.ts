import type { Request } from "../request.js";
import type { Sample } from "../types.js";

/** What `on_sample` is told beside a sample. */
export interface Step {
  /** Where the sampler ran. */
  backend: "webgpu" | "wasm";
  /** The model's and the sampler's time for the whole batch. On WebGPU the sampler's includes any wait for the model. */
  modelMs: number;
  samplerMs: number;
  /** Samples the row again with these changes, as for other logprobs. The output stays as it is. A search has none. */
  resample?: (changes: Request) => Promise<Sample>;
}
