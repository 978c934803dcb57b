// What this entry needs of transformers.js. Some of it is private there, hence the check of its version.

// As a namespace, so that a version which lacks a name still loads, and is told so.
import * as library from "@huggingface/transformers";
import { SamplerError } from "../errors.js";
import type { Sample } from "../types.js";
import type { Step } from "./step.js";

export { library };

export function mustBeSupported(): void {
  const { version } = library.env;
  if (/^4\.[1-3]\.\d+$/.test(version)) return;
  throw new SamplerError("Unsupported", `transformers.js is ${version}, but must be from 4.1 to 4.3`);
}

export type Tensor = library.Tensor;
export type Tensors = Record<string, Tensor>;
export type RuntimeTensor = Tensor["ort_tensor"];

/** Each row's prompt and output. */
export type Histories = bigint[][];
export type Processor = (histories: Histories, logits: Tensor) => Tensor;
export type Criteria = (histories: Histories) => boolean[];

export interface Tokenizer {
  decode(ids: bigint[], options: { clean_up_tokenization_spaces: boolean }): string;
}

interface Streamer {
  put(tokens: bigint[][]): void;
  end(): void;
}

export interface GenerateOptions extends Record<string, unknown> {
  inputs?: Tensor | null;
  generation_config?: object | null;
  logits_processor?: Iterable<Processor> | null;
  stopping_criteria?: unknown;
  streamer?: Streamer | null;
  tokenizer?: Tokenizer;
}

export interface GenerationConfig extends Record<string, unknown> {
  max_length: number | null;
  eos_token_id: number | number[] | null;
  on_sample?: (sample: Sample, row: number, step: Step) => unknown;
}

export interface ModelInputs extends Record<string, unknown> {
  past_key_values?: Tensors | null;
}

export interface Session {
  outputNames: readonly string[];
  run: (feeds: Record<string, RuntimeTensor>, ...rest: unknown[]) => Promise<unknown>;
}

/** A number in [0, 1) from the generator that the library's `random.seed` sets. */
export const random = (): number => (library.random as { random(): number }).random();

export interface Model {
  config: { is_encoder_decoder: boolean; model_type: string };
  sessions: Record<string, Session>;
  forward_params: string[];
  _return_dict_in_generate_keys: string[] | null;
  generate: (this: Model, options: GenerateOptions) => Promise<unknown>;
  forward(inputs: ModelInputs): Promise<Tensors>;
  prepare_inputs_for_generation(histories: Histories, inputs: ModelInputs, config: GenerationConfig): ModelInputs;
  _validate_model_class(): void;
  _prepare_generation_config(config: object | null, overrides: object): GenerationConfig;
  _prepare_model_inputs(from: object): { inputs_tensor: Tensor; model_inputs: ModelInputs; model_input_name: string };
  _prepare_encoder_decoder_kwargs_for_generation(from: object): Promise<ModelInputs>;
  _prepare_decoder_input_ids_for_generation(from: object): { input_ids: Tensor; model_inputs: ModelInputs };
  _update_model_kwargs_for_generation(from: object): ModelInputs;
  _get_stopping_criteria(config: GenerationConfig, more: unknown): Criteria;
}

export const isTensor = (value: unknown): value is Tensor => value instanceof library.Tensor;

export const isOnGpu = (tensor: Tensor): boolean => tensor.location === "gpu-buffer";

/** Moves its data to the host, if it is not there. */
export async function download(tensor: Tensor): Promise<Tensor> {
  if (isOnGpu(tensor)) await tensor.ort_tensor.getData(true);
  return tensor;
}
