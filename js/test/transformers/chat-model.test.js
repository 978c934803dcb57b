// SmolLM2 in Node, where the logits are on the host.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as library from "@huggingface/transformers";
import { attachSampler, detachSampler } from "logit-sampler/transformers";
import { MODELS } from "../models/hub.js";
import { buildSmolLm2, SMOLLM2 } from "../models/smollm2.js";

await buildSmolLm2();
Object.assign(library.env, { localModelPath: MODELS, allowRemoteModels: false });
const generator = await library.pipeline("text-generation", SMOLLM2, { dtype: "fp32" });
const { model, tokenizer } = attachSampler(generator);
after(() => generator.dispose());
tokenizer.padding_side = "left";

const END = 2;
const STORY = "Once upon a time, there was a little cat. The cat was";
const asChat = (content) => [{ role: "user", content }];
const chatPrompt = (content) =>
  tokenizer.apply_chat_template(asChat(content), { tokenize: false, add_generation_prompt: true });
const encode = (texts) => tokenizer(texts, { padding: true });

/** Each row's new tokens. */
async function ours(texts, options) {
  const inputs = encode(texts);
  const output = await model.generate({ ...inputs, max_new_tokens: 16, ...options });
  return (output.sequences ?? output).tolist().map((row) => row.slice(inputs.input_ids.dims[1]).map(Number));
}

async function stock(texts, options) {
  detachSampler(generator);
  return ours(texts, options).finally(() => attachSampler(generator));
}

const [greedy] = await stock(STORY);

test("greedy output equals the library's, with and without edits", async () => {
  assert.deepEqual(await ours(STORY), [greedy]);
  const edits = [
    { repetition_penalty: 1.8 },
    { no_repeat_ngram_size: 1 },
    { bad_words_ids: [greedy.slice(2, 4)] },
    { suppress_tokens: Uint32Array.of(greedy[1], 99_999), begin_suppress_tokens: [greedy[0]] },
    { bad_words_ids: [[99_999], [greedy[0]]], eos_token_id: -1, do_sample: 0 },
    { eos_token_id: [greedy[1], greedy[6]], min_new_tokens: 3 },
    { eos_token_id: greedy[1], min_new_tokens: 1, min_length: 18 },
    { eos_token_id: greedy[1], bad_words_ids: [[greedy[1]]] },
    { generation_config: { forced_eos_token_id: END }, max_new_tokens: 4 },
    { max_new_tokens: null },
    { max_new_tokens: null, max_length: 3 },
    { max_new_tokens: Infinity, eos_token_id: greedy[3] },
  ];
  for (const options of edits) {
    const expected = await stock(STORY, options);
    assert.notDeepEqual(expected, [greedy], JSON.stringify(options));
    assert.deepEqual(await ours(STORY, options), expected, JSON.stringify(options));
  }
});

test("top_p and min_p are applied, which the library's own loop ignores", async () => {
  for (const filter of [{ top_p: 1e-4 }, { min_p: 1 }]) {
    const options = { do_sample: true, temperature: 2, ...filter };
    library.random.seed(1);
    assert.deepEqual(await ours(STORY, options), [greedy]);
    assert.notDeepEqual(await stock(STORY, options), [greedy]);
  }
});

test("the model's own config counts, and the caller's goes before it", async (context) => {
  const saved = model.configs.generation_config;
  context.after(() => (model.configs.generation_config = saved));
  model.configs.generation_config = { ...saved, do_sample: true, temperature: 2, min_p: 1 };
  assert.deepEqual(await ours(STORY), [greedy]);
  assert.notDeepEqual(await ours(STORY, { min_p: 0, seed: 1 }), [greedy]);
});

test("draws repeat with a seed of either kind, and rows draw apart", async () => {
  const options = { do_sample: true, temperature: 1.5, num_return_sequences: 2, max_new_tokens: 8 };
  const seeded = [await ours(STORY, { ...options, seed: 7 }), await ours(STORY, { ...options, seed: 7 })];
  const reseeded = [];
  for (const seed of [1, 1, undefined]) {
    if (seed) library.random.seed(seed);
    reseeded.push(await ours(STORY, options));
  }
  assert.deepEqual([seeded[1], reseeded[1]], [seeded[0], reseeded[0]]);
  assert.equal(new Set([seeded[0], reseeded[0], reseeded[2]].flat().map(String)).size, 6);
});

test("a batch equals the library's until a row ends, and that row is then padded", async () => {
  const prompts = ["What is 2 + 2? Answer with one number.", "Tell me a long story about a dragon."].map(chatPrompt);
  const [rows, expected] = [await ours(prompts, { max_new_tokens: 24 }), await stock(prompts, { max_new_tokens: 24 })];
  const end = expected[0].indexOf(END);
  assert.ok(end > 0 && end < 20);
  assert.deepEqual(rows, [expected[0].fill(END, end), expected[1]]);
  assert.deepEqual(await ours(prompts, { max_new_tokens: 24, pad_token_id: 99_999 }), rows);
  assert.deepEqual(await ours(prompts, { max_new_tokens: 24, logits_processor: [(_, logits) => logits] }), rows);
});

test("a pipeline streams, stops at a string and can be interrupted", async () => {
  const options = { max_new_tokens: 16, return_full_text: false };
  const text = tokenizer.decode(greedy);
  let streamed = "";
  const streamer = new library.TextStreamer(tokenizer, {
    skip_prompt: true,
    callback_function: (piece) => (streamed += piece),
  });
  assert.deepEqual([await generator(STORY, { ...options, streamer }), streamed], [[{ generated_text: text }], text]);

  // It spans the end of one token and the start of the next.
  const boundary = tokenizer.decode(greedy.slice(0, 5)).length;
  const [stopped] = await generator(STORY, { ...options, stop_strings: [text.slice(boundary - 3, boundary + 1)] });
  assert.equal(stopped.generated_text, tokenizer.decode(greedy.slice(0, 6)));

  const interruption = new library.InterruptableStoppingCriteria();
  const on_sample = ({ token }) => token === greedy[2] && interruption.interrupt();
  assert.deepEqual(await ours(STORY, { on_sample, stopping_criteria: interruption }), [greedy.slice(0, 3)]);
  assert.deepEqual(await ours(STORY, { max_time: 0 }), [greedy.slice(0, 1)]);
});

test("a stop string is found in a character that several tokens spell", async () => {
  const tokens = tokenizer.encode("a 🦀 b c");
  const forced_tokens = tokens.map((token, position) => [position, token]);
  const [output] = await ours(STORY, { forced_tokens, stop_strings: "🦀" });
  assert.ok(output.length > 2);
  assert.equal(tokenizer.decode(output), "a 🦀");
});

test("on_sample gives each token's alternatives", async () => {
  const samples = [];
  await ours(STORY, { max_new_tokens: 1, top_logprobs: 3, on_sample: (...args) => samples.push(args) });
  const logprobs = library.log_softmax((await model(encode(STORY))).logits.slice(0, -1).data);
  const [[{ logprobs: found }, row]] = samples;
  assert.deepEqual([samples.length, row, found.top.length, found.top[0].token], [1, 0, 3, greedy[0]]);
  for (const { token, logprob } of found.top) assert.ok(Math.abs(logprob - logprobs[token]) < 1e-3);
});

test("a caller's processor sees what it sees in the library's loop, and has the last word", async () => {
  const watching = (seen) => [
    (histories, logits) => {
      seen.push([histories[0].length, logits.dims, logits.data[greedy[0]], logits.data[Number(histories[0][0])]]);
      logits.data.fill(-Infinity)[5] = 0;
      return logits;
    },
  ];
  const options = { do_sample: true, temperature: 0.5, repetition_penalty: 2, suppress_tokens: [5], max_new_tokens: 2 };
  const [seen, expected] = [[], []];
  assert.deepEqual(await ours(STORY, { ...options, logits_processor: watching(seen) }), [[5, 5]]);
  await stock(STORY, { ...options, logits_processor: watching(expected) });
  assert.deepEqual(seen, expected);

  const logits_processor = new library.LogitsProcessorList();
  logits_processor.push(new library.SuppressTokensLogitsProcessor([greedy[0]]));
  const filtered = await ours([STORY, "A dog"], { logits_processor, do_sample: true, temperature: 2, top_p: 1e-4 });
  assert.deepEqual(filtered, await stock([STORY, "A dog"], { logits_processor }));
});

test("a processor that does nothing changes no stop rule", async () => {
  const early = [
    { stop_sequences: [[greedy[1]], [greedy[5]]] },
    { eos_token_id: [greedy[1], greedy[5]] },
    { eos_token_id: greedy[5] },
  ];
  for (const stops of early) {
    const options = { ...stops, min_new_tokens: 4, max_new_tokens: 8 };
    assert.deepEqual(
      await ours(STORY, { ...options, logits_processor: [(_, logits) => logits] }),
      await ours(STORY, options),
    );
  }
});

test("a cache carries over to the next call", async () => {
  const first = await model.generate({ ...encode(STORY), max_new_tokens: 6, return_dict_in_generate: true });
  const { sequences: input_ids, past_key_values } = first;
  const second = await model.generate({
    input_ids,
    attention_mask: library.ones_like(input_ids),
    past_key_values,
    max_new_tokens: 10,
  });
  assert.deepEqual(second.tolist()[0].slice(-16).map(Number), greedy);
});

/** A beam search of a fixed length with no cache. */
async function plainSearch(text, beams, length) {
  const prompt = tokenizer.encode(text);
  let live = [{ tokens: [], score: 0 }];
  for (let step = 0; step < length; step++) {
    const candidates = [];
    for (const { tokens, score } of live) {
      const input_ids = new library.Tensor("int64", [...prompt, ...tokens].map(BigInt), [1, prompt.length + step]);
      const { logits } = await model({ input_ids, attention_mask: library.ones_like(input_ids) });
      const logprobs = library.log_softmax(logits.slice(0, -1).data).with(END, -Infinity);
      const best = [...logprobs.keys()].sort((first, second) => logprobs[second] - logprobs[first]).slice(0, beams);
      candidates.push(...best.map((token) => ({ tokens: [...tokens, token], score: score + logprobs[token] })));
    }
    live = candidates.sort((first, second) => second.score - first.score).slice(0, beams);
  }
  return live;
}

test("beams equal a search that keeps no cache, in a padded batch", async () => {
  const [prompts, parents] = [[STORY, "The best way to learn"], []];
  const inputs = encode(prompts);
  const { sequences, sequences_scores } = await model.generate({
    ...inputs,
    num_beams: 3,
    num_return_sequences: 3,
    min_new_tokens: 8,
    max_new_tokens: 8,
    return_dict_in_generate: true,
    on_sample: ({ beams }) => parents.push(beams.filter(({ index, parent }) => index !== parent).length),
  });
  const expected = [...(await plainSearch(prompts[0], 3, 8)), ...(await plainSearch(prompts[1], 3, 8))];
  assert.ok(parents.slice(2).some(Boolean), "no beam moved after the first step");
  assert.deepEqual(
    sequences.tolist().map((row) => row.slice(-8).map(Number)),
    expected.map(({ tokens }) => tokens),
  );
  expected.forEach(({ score }, row) => assert.ok(Math.abs(sequences_scores.data[row] - score / 8) < 1e-3));
});

test("a search ends by itself, streams its best output and can be interrupted", async () => {
  let streamed = "";
  const streamer = new library.TextStreamer(tokenizer, {
    skip_prompt: true,
    callback_function: (piece) => (streamed += piece),
  });
  const [answer] = await generator(asChat("What is the capital of France?"), {
    num_beams: 2,
    early_stopping: true,
    num_return_sequences: 2,
    streamer,
  });
  assert.match(streamed, /Paris/);
  assert.equal(answer.generated_text[1].content, streamed);

  const afterThree = [(histories) => histories.map((history) => history.length >= tokenizer.encode(STORY).length + 3)];
  const interrupted = await ours(STORY, { num_beams: 3, stopping_criteria: afterThree });
  assert.deepEqual(interrupted, await ours(STORY, { num_beams: 3, max_new_tokens: 3 }));
});

test("what cannot be done is refused, and what does nothing gets one warning", async (context) => {
  const refusals = [
    [{ num_beams: 2, logits_processor: [(_, logits) => logits] }, "logits_processor"],
    [{ num_beams: 2, stop_strings: ["."] }, "stop_strings"],
    [{ num_beams: 2, past_key_values: new library.DynamicCache() }, "past_key_values"],
    [{ num_beams: 2, do_sample: true }, "do_sample"],
    [{ num_beams: 17 }, "num_beams"],
    [{ num_beams: 2, num_return_sequences: 3 }, "num_return_sequences"],
    [{ penalty_alpha: 0.6 }, "penalty_alpha"],
    [{ do_sample: true, top_p: 2 }, "top_p"],
    [{ dry_multiplier: -1 }, "dry_multiplier"],
    [{ max_new_tokens: "many" }, "max_new_tokens"],
    [{ num_beams: 2, max_new_tokens: Infinity }, "max_new_tokens"],
    [{ allowed: encode(" cat").input_ids }, "allowed"],
    [{ guidance_scale: 2 }, "guidance_scale"],
    [{ logits_processor: [() => undefined] }, "logits_processor"],
  ];
  for (const [options, field] of refusals) await assert.rejects(ours(STORY, options), { name: "SamplerError", field });
  await assert.rejects(ours(STORY, { allowed: [5], suppress_tokens: [5] }), { code: "BadLogits", message: /banned/ });
  for (const wrong of [undefined, Promise.resolve(generator), tokenizer])
    assert.throws(() => attachSampler(wrong), { field: "model" });

  const warn = context.mock.method(console, "warn", () => {});
  const idle = { min_p: 0.1, length_penalty: 2, top_logprobs: 1, top_pp: 0.5, max_tokens: 9, callback_function() {} };
  for (let call = 0; call < 2; call++) await ours(STORY, { max_new_tokens: "1", src_lang: "fra_Latn", ...idle });
  assert.deepEqual(
    warn.mock.calls.map((call) => call.arguments[0].replace("logit-sampler: ", "")),
    [
      "min_p needs do_sample: true",
      "length_penalty needs num_beams",
      "top_logprobs needs on_sample",
      '"top_pp" is passed over: the nearest key is top_p',
      '"max_tokens" is passed over',
      '"callback_function" is passed over',
    ],
  );
});
