// The library's own classes for models that are too large to fetch, on sessions that stand in for their graphs.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as library from "@huggingface/transformers";
import { attachSampler } from "logit-sampler/transformers";

const VOCAB = 8;
const floats = (dims, value = () => 0) =>
  new library.Tensor(
    "float32",
    Float32Array.from({ length: dims.reduce((all, size) => all * size) }, (_, index) => value(index)),
    dims,
  );
const ids = (...rows) => new library.Tensor("int64", rows.flat().map(BigInt), [rows.length, rows[0].length]);
const text = (...rows) => ({ input_ids: ids(...rows), attention_mask: library.ones_like(ids(...rows)) });
const logitsFor = ({ dims }) => floats([dims[0], 1, VOCAB], (index) => Math.sin(index * index));
const session = (inputNames, run) => ({
  inputNames,
  outputNames: [],
  inputMetadata: [],
  run: async (feeds) => run(feeds),
});
const embed_tokens = session(["input_ids"], ({ input_ids }) => ({ inputs_embeds: floats([...input_ids.dims, 1]) }));

const create = (Model, config, sessions, generation_config) =>
  new Model(new library.PretrainedConfig(config), sessions, { generation_config });

async function assertSameAsStock(model, options) {
  const expected = (await model.generate(options)).tolist();
  assert.deepEqual((await attachSampler(model).generate(options)).tolist(), expected);
}

function florence(generationConfig) {
  const text_config = { model_type: "florence2_language", decoder_layers: 0, encoder_layers: 0 };
  const sessions = {
    embed_tokens,
    vision_encoder: session(["pixel_values"], () => ({ image_features: floats([1, 2, 1]) })),
    model: session(["inputs_embeds"], ({ inputs_embeds }) => ({ last_hidden_state: floats(inputs_embeds.dims) })),
    decoder_model_merged: session(["inputs_embeds"], ({ inputs_embeds }) => ({ logits: logitsFor(inputs_embeds) })),
  };
  const config = { model_type: "florence2", is_encoder_decoder: true, text_config };
  return create(library.Florence2ForConditionalGeneration, config, sessions, {
    decoder_start_token_id: 2,
    ...generationConfig,
  });
}
const CAPTION = { ...text([0, 5, 2]), pixel_values: floats([1, 3, 2, 2]), max_new_tokens: 3 };

test("a model whose main input comes from its encoder equals the library", async () => {
  await assertSameAsStock(florence(), { ...CAPTION, no_repeat_ngram_size: 1 });
});

test("what only the model's config asks for gives way, with a warning", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  const model = attachSampler(florence({ num_beams: 3, encoder_no_repeat_ngram_size: 3 }));
  async function beamsOf(options) {
    let most = 0;
    await model.generate({ ...CAPTION, ...options, on_sample: ({ beams }) => (most = Math.max(most, beams.length)) });
    return most;
  }
  const streamer = { put() {}, end() {} };
  assert.deepEqual([await beamsOf(), await beamsOf({ do_sample: true }), await beamsOf({ streamer })], [3, 0, 0]);
  assert.deepEqual(
    warn.mock.calls.map((call) => call.arguments[0].replace("logit-sampler: the model's ", "")),
    [
      "encoder_no_repeat_ngram_size is not supported, and is passed over",
      "num_beams of 3 is passed over beside do_sample",
      "num_beams of 3 is passed over beside streamer",
    ],
  );
  await assert.rejects(beamsOf({ num_beams: 3, do_sample: true }), { field: "do_sample" });
  await assert.rejects(beamsOf({ encoder_no_repeat_ngram_size: 3 }), { field: "encoder_no_repeat_ngram_size" });
});

test("each beam sees its prompt's image, and a batch of images that may not divide is refused", async () => {
  let seen;
  const config = {
    model_type: "qwen2_vl",
    num_hidden_layers: 0,
    image_token_id: 6,
    vision_start_token_id: 5,
    vision_config: { spatial_merge_size: 2 },
  };
  const model = create(library.Qwen2VLForConditionalGeneration, config, {
    embed_tokens,
    vision_encoder: session(["pixel_values", "grid_thw"], ({ pixel_values: { dims, data } }) => ({
      image_features: floats([dims[0] / 4, 1], (index) => data[4 * index]),
    })),
    decoder_model_merged: session(["inputs_embeds"], ({ inputs_embeds }) => {
      seen = [...inputs_embeds.data];
      return { logits: logitsFor(inputs_embeds) };
    }),
  });
  const options = { num_beams: 2, max_new_tokens: 1, pixel_values: floats([8, 1], (index) => 1 + (index >> 2)) };
  await attachSampler(model).generate({ ...text([5, 6, 6, 1]), image_grid_thw: ids([1, 2, 4]), ...options });
  assert.deepEqual(seen, [0, 1, 2, 0, 0, 1, 2, 0]);
  const batch = { ...text([5, 6, 1], [5, 6, 1]), image_grid_thw: ids([1, 2, 2], [1, 2, 2]) };
  await assert.rejects(model.generate({ ...batch, ...options }), { field: "num_beams", message: /pixel_values/ });
});

test("a guided model with several codebooks equals the library", async (context) => {
  context.mock.method(console, "warn", () => {});
  const decoder = { model_type: "musicgen_decoder", num_codebooks: 4, pad_token_id: VOCAB, num_hidden_layers: 0 };
  const sessions = {
    model: session(["input_ids"], ({ input_ids }) => ({ last_hidden_state: floats([...input_ids.dims, 1]) })),
    decoder_model_merged: session(["input_ids"], ({ input_ids }) => ({ logits: logitsFor(input_ids) })),
    encodec_decode: session(["audio_codes"], ({ audio_codes: { type, data, dims } }) => ({
      audio_values: new library.Tensor(type, data, dims),
    })),
  };
  const config = { model_type: "musicgen", is_encoder_decoder: true, decoder };
  const musicgen = () =>
    create(library.MusicgenForConditionalGeneration, config, sessions, {
      decoder_start_token_id: VOCAB,
      pad_token_id: VOCAB,
    });
  const options = { ...text([1, 2]), max_new_tokens: 6 };
  for (const guidance_scale of [3, 0.5]) await assertSameAsStock(musicgen(), { ...options, guidance_scale });
  const twice = { ...options, do_sample: true, num_return_sequences: 2 };
  await assert.rejects(attachSampler(musicgen()).generate(twice), { field: "num_return_sequences" });
});
