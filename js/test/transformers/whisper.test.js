// whisper-tiny in Node: an encoder and a decoder, whose `generate` adds rules of its own.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as library from "@huggingface/transformers";
import { attachSampler, detachSampler } from "logit-sampler/transformers";
import { MODELS } from "../models/hub.js";
import { speech } from "../models/speech.js";
import { buildWhisper, WHISPER } from "../models/whisper.js";

await buildWhisper();
Object.assign(library.env, { localModelPath: MODELS, allowRemoteModels: false });
const transcriber = attachSampler(await library.pipeline("automatic-speech-recognition", WHISPER, { dtype: "fp32" }));
after(() => transcriber.dispose());
const audio = speech("The weather is fine today. We will walk to the river.");
const WORDS = /^ The weather is fine today. we will walk to the river.$/i;

test("its transcripts equal the library's, with timestamps of each kind and no warning", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  for (const return_timestamps of [false, true, "word"]) {
    const options = { language: "en", return_timestamps, chunk_length_s: 30 };
    detachSampler(transcriber);
    const expected = await transcriber(audio, options);
    assert.match(expected.text, WORDS);
    assert.deepEqual(await attachSampler(transcriber)(audio, options), expected);
  }
  assert.deepEqual(
    warn.mock.calls.filter((call) => /logit-sampler/.test(call.arguments[0])),
    [],
  );
});

test("the rules for timestamps hold however hot the draws are", async () => {
  const { input_features: inputs } = await transcriber.processor(audio);
  const options = { language: "en", return_timestamps: true, max_initial_timestamp_index: 5, max_new_tokens: 20 };
  const draws = { do_sample: true, temperature: 5, top_k: 0, seed: 1, num_return_sequences: 4 };
  const first = transcriber.model.generation_config.no_timestamps_token_id + 1;
  for (const row of (await transcriber.model.generate({ inputs, ...options, ...draws })).tolist()) {
    const output = row.slice(3).map(Number);
    const times = output.filter((token) => token >= first);
    assert.ok(output[0] >= first && output[0] <= first + 5 && output[1] < first && times.length > 1, String(output));
    assert.deepEqual(times, times.toSorted());
  }
});

test("a search follows those rules, and its score is that of its tokens", async () => {
  const { text, chunks } = await transcriber(audio, { language: "en", num_beams: 3, return_timestamps: true });
  assert.match(text, WORDS);
  assert.equal(chunks[0].timestamp[0], 0);

  // One pass over each whole output has no cache to get wrong.
  const { model, processor } = transcriber;
  const { input_features } = await processor(audio);
  const options = { num_beams: 3, num_return_sequences: 3, min_new_tokens: 10, max_new_tokens: 10 };
  const found = await model.generate({ input_features, language: "en", return_dict_in_generate: true, ...options });
  for (const [row, tokens] of found.sequences.tolist().entries()) {
    const { logits } = await model({ input_features, decoder_input_ids: found.sequences.slice([row, row + 1]) });
    const logprobs = tokens
      .slice(4)
      .map((token, place) => library.log_softmax(logits[0][3 + place].data)[Number(token)]);
    assert.ok(Math.abs(found.sequences_scores.data[row] - logprobs.reduce((sum, own) => sum + own) / 10) < 1e-3);
  }
  await assert.rejects(transcriber(audio, { language: "en", num_beams: 2, return_timestamps: "word" }), {
    code: "Unsupported",
  });
});
