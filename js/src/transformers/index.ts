import { invalid } from "../errors.js";
import { generate } from "./generate.js";
import { type GenerateOptions, isTensor, library, type Model, mustBeSupported, type Tokenizer } from "./library.js";

export { type ErrorCode, SamplerError } from "../errors.js";
export type { Sample } from "../types.js";
export type { Step } from "./step.js";

/** With the tokenizer of each one's pipeline. */
const attached = new WeakMap<Model, Tokenizer | undefined>();
let isRouting = false;

/** Whisper and others prepare a call and then go to `super.generate`, so that is the method to replace. */
function routeGenerate(): void {
  const prototype = library.PreTrainedModel.prototype as unknown as Model;
  const stock = prototype.generate;
  prototype.generate = function (options: GenerateOptions): Promise<unknown> {
    if (!attached.has(this)) return stock.call(this, options);
    if (isTensor(options)) return Promise.reject(invalid("options", "a tensor", "an object, such as { inputs }"));
    return generate(this, { ...options, tokenizer: options.tokenizer ?? attached.get(this) });
  };
  isRouting = true;
}

function partsOf(target: unknown): [Model, Tokenizer | undefined] {
  mustBeSupported();
  const { model = target, tokenizer } = (target ?? {}) as { model?: unknown; tokenizer?: Tokenizer };
  if (model instanceof library.PreTrainedModel) return [model as unknown as Model, tokenizer];
  const expected = "a loaded model or pipeline, from the same copy of transformers.js that this package imports";
  throw invalid("model", model, expected);
}

/**
 * Makes a transformers.js model's `generate` use this sampler, and gives back the model or pipeline.
 *
 * ```ts
 * const generator = attachSampler(await pipeline("text-generation", name, { device: "webgpu" }));
 * ```
 */
export function attachSampler<Target extends object>(modelOrPipeline: Target): Target {
  const [model, tokenizer] = partsOf(modelOrPipeline);
  model._validate_model_class();
  if (!isRouting) routeGenerate();
  attached.set(model, tokenizer ?? attached.get(model));
  return modelOrPipeline;
}

/** Gives the model its own sampling back. */
export function detachSampler(modelOrPipeline: object): void {
  attached.delete(partsOf(modelOrPipeline)[0]);
}
