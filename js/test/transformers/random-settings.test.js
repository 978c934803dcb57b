// Seeded random settings, through the library's own processors and through ours.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as library from "@huggingface/transformers";
import { attachSampler, detachSampler } from "logit-sampler/transformers";

const VOCAB = 24;

function modelWith(logits) {
  const run = async () => ({ logits: new library.Tensor("float32", logits.slice(), [1, 1, VOCAB]) });
  const session = { inputNames: ["input_ids", "attention_mask"], outputNames: [], inputMetadata: [], run };
  const shape = { num_hidden_layers: 0, num_attention_heads: 1, num_key_value_heads: 1, hidden_size: 1 };
  const config = new library.PretrainedConfig({ model_type: "llama", ...shape });
  return new library.LlamaForCausalLM(config, { model: session }, { generation_config: {} });
}

function randomCase(seed) {
  library.random.seed(seed);
  const unit = () => library.random.random();
  const below = (end) => Math.floor(unit() * end);
  const ids = (count, end = VOCAB) => Array.from({ length: count }, () => below(end));
  const settings = {
    temperature: 0.3 + 2 * unit(),
    top_k: [null, 0, 1, 5, 100][below(5)],
    repetition_penalty: 0.8 + unit(),
    no_repeat_ngram_size: 1 + below(3),
    bad_words_ids: [ids(1), ids(2, 5)],
    suppress_tokens: ids(3),
    begin_suppress_tokens: ids(2),
    min_new_tokens: below(2),
    eos_token_id: ids(2),
  };
  const prompt = ids(2 + below(9), 5);
  const input_ids = new library.Tensor("int64", prompt.map(BigInt), [1, prompt.length]);
  const some = Object.fromEntries(Object.entries(settings).filter(() => unit() < 0.5));
  const call = { input_ids, attention_mask: library.ones_like(input_ids), do_sample: true, max_new_tokens: 1 };
  return { logits: Float32Array.from({ length: VOCAB }, () => 8 * unit() - 4), settings: some, call };
}

/** The library draws from the softmax of the top k of what its processors give. */
async function theirs(model, options) {
  let processed;
  const watch = Object.assign(new library.LogitsProcessor(), {
    _call: (_, logits) => ((processed = [...logits.data]), logits),
  });
  const logits_processor = new library.LogitsProcessorList();
  logits_processor.push(watch);
  await model.generate({ ...options, logits_processor });
  const ranked = [...processed.entries()].filter(([, logit]) => logit > -Infinity).sort((a, b) => b[1] - a[1]);
  const kept = ranked.slice(0, ("top_k" in options ? options.top_k : 50) || VOCAB);
  const mass = kept.reduce((sum, [, logit]) => sum + Math.exp(logit), 0);
  return kept.map(([token, logit]) => ({ token, logprob: logit - Math.log(mass) }));
}

test("300 random settings keep the library's tokens, at its probabilities", async () => {
  for (let seed = 0; seed < 300; seed++) {
    const { logits, settings, call } = randomCase(seed);
    const model = modelWith(logits);
    const expected = await theirs(model, { ...call, ...settings });
    let got;
    const reporting = { top_logprobs: VOCAB, final_logprobs: true, on_sample: (sample) => (got = sample.logprobs.top) };
    await attachSampler(model).generate({ ...call, ...settings, ...reporting });
    detachSampler(model);
    const tokensOf = (top) => top.map(({ token }) => token);
    assert.deepEqual(tokensOf(got), tokensOf(expected), JSON.stringify(settings));
    got.forEach(({ logprob }, rank) => assert.ok(Math.abs(logprob - expected[rank].logprob) < 1e-4, `seed ${seed}`));
  }
});
