// Steps a model through one call of `generate`, with the library's own methods for its inputs and its cache.

import { type Call, unsupported } from "./call.js";
import { download, type Histories, isOnGpu, isTensor, type ModelInputs, type Tensor, type Tensors } from "./library.js";
import { repeatRows } from "./rows.js";

const ATTENTIONS = /^(cross|encoder|decoder)_attentions/;

const TEXT_INPUTS = ["input_ids", "inputs_embeds", "attention_mask", "position_ids", "token_type_ids"];

const onGpu = (values: unknown[]): Tensor[] => values.filter(isTensor).filter(isOnGpu);

export class Decoder {
  histories: Histories;
  readonly promptLength: number;
  /** What `return_dict_in_generate` adds to the sequences and the cache. */
  readonly extras: Record<string, Tensor | Tensor[][]> = {};
  /** How long the latest `forward` took. */
  forwardMs = 0;
  readonly #call: Call;
  #inputs: ModelInputs;
  #outputs: Tensors = {};

  private constructor(call: Call, prompts: Tensor, inputs: ModelInputs) {
    this.#call = call;
    this.#inputs = inputs;
    this.histories = prompts.tolist() as Histories;
    this.promptLength = prompts.dims.at(-1) ?? 0;
  }

  /** Runs the encoder, if the model has one. */
  static async start(call: Call): Promise<Decoder> {
    const { model, config } = call;
    const prepared = model._prepare_model_inputs({ inputs: call.options.inputs, model_kwargs: call.keywords });
    let inputs = prepared.model_inputs;
    if (!model.config.is_encoder_decoder) return new Decoder(call, prepared.inputs_tensor, inputs);

    if (!("encoder_outputs" in inputs)) {
      inputs = await model._prepare_encoder_decoder_kwargs_for_generation({ ...prepared, generation_config: config });
    }
    const started = model._prepare_decoder_input_ids_for_generation({
      ...prepared,
      batch_size: (inputs[prepared.model_input_name] as Tensor).dims[0],
      model_kwargs: inputs,
      decoder_start_token_id: config.decoder_start_token_id,
      bos_token_id: config.bos_token_id,
      generation_config: config,
    });
    return new Decoder(call, started.input_ids, started.model_inputs);
  }

  /** Of the latest `forward`, for every position that it was given. */
  get logits(): Tensor {
    return this.#outputs.logits as Tensor;
  }

  get runsOnGpu(): boolean {
    return onGpu(Object.values(this.#outputs)).length > 0;
  }

  get cache(): Tensors {
    return this.#inputs.past_key_values ?? {};
  }

  /** Makes that many rows of each, before the first step. `cause` is the setting that asks for them. */
  async repeatRows(times: number, cause: string): Promise<void> {
    if (times === 1) return;
    const [count, { config }] = [this.histories.length, this.#call.model];
    // It adds its audio to the first row only.
    if (config.model_type === "voxtral_realtime") throw unsupported(cause, "by this model");
    for (const [name, input] of Object.entries(this.#inputs)) {
      if (!isTensor(input) || input.dims.length === 0) continue;
      const hasRows = input.dims[0] === count && (config.is_encoder_decoder || TEXT_INPUTS.includes(name));
      if (count > 1 && !hasRows)
        throw unsupported(cause, `for a batch with ${name}, which may not divide among its rows`);
      this.#inputs[name] = repeatRows(await download(input), count, times);
    }
    this.histories = this.histories.flatMap((history) => Array.from({ length: times }, () => [...history]));
  }

  async forward(): Promise<void> {
    const { model, config } = this.#call;
    this.#inputs = model.prepare_inputs_for_generation(this.histories, this.#inputs, config);
    const started = performance.now();
    this.#outputs = await model.forward(this.#inputs);
    this.forwardMs = performance.now() - started;
    if (config.return_dict_in_generate) await this.#keepExtras();
  }

  /** Adds a token to each history, and takes the latest `forward` into the cache. */
  advance(tokens: readonly bigint[]): void {
    const { model } = this.#call;
    tokens.forEach((token, row) => this.histories[row]?.push(token));
    this.#inputs = model._update_model_kwargs_for_generation({
      generated_input_ids: tokens.map((token) => [token]),
      outputs: this.#outputs,
      model_inputs: this.#inputs,
      is_encoder_decoder: model.config.is_encoder_decoder,
    });
    this.#disposeOfOutputs();
  }

  /** Frees what it has made on the GPU. */
  close(keepsCache: boolean): void {
    this.#disposeOfOutputs();
    const encoded = [this.#inputs.encoder_outputs].filter((own) => own !== this.#call.options.encoder_outputs);
    onGpu([...encoded, ...(keepsCache ? [] : Object.values(this.cache))]).forEach((tensor) => tensor.dispose());
  }

  #disposeOfOutputs(): void {
    const cached = new Set(Object.values(this.cache));
    for (const tensor of onGpu(Object.values(this.#outputs))) if (!cached.has(tensor)) tensor.dispose();
    this.#outputs = {};
  }

  /** Attentions are listed by step and then by layer. */
  async #keepExtras(): Promise<void> {
    const { model, config } = this.#call;
    const attentions: Record<string, Tensor[]> = {};
    for (const [name, tensor] of Object.entries(this.#outputs)) {
      const kind = config.output_attentions ? ATTENTIONS.exec(name)?.[0] : undefined;
      if (kind) (attentions[kind] ??= []).push(await download(tensor));
      else if (model._return_dict_in_generate_keys?.includes(name)) this.extras[name] = await download(tensor);
    }
    for (const [kind, layers] of Object.entries(attentions)) ((this.extras[kind] ??= []) as Tensor[][]).push(layers);
  }
}
