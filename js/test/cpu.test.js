import assert from "node:assert/strict";
import { test } from "node:test";
import { Sampler } from "logit-sampler/cpu";
import { crateSamples, REAL_ROWS, REQUESTS, tokensOf, VOCAB } from "./crate.js";

const sampler = await Sampler.create();
const GREEDY = { temperature: 0 };

test("real rows give what the crate's CPU back end gives, to the bit", () => {
  const samples = sampler.sample(REAL_ROWS, { rows: 8, vocab: VOCAB }, REQUESTS);
  assert.deepEqual(
    samples.map(({ token, prob, kept, logprobs }) => [token, prob, kept, logprobs?.logprob]),
    crateSamples("data/gpt2.npy", REQUESTS, ["--adapter", "cpu"]).map(({ token, prob, kept, logprob }) => [
      token,
      prob,
      kept,
      logprob,
    ]),
  );
});

test("rows may lie anywhere in an array of any type", () => {
  // 1, 2 and 3 in f16, and their order holds in bf16. The array starts at an odd element of its buffer.
  const [low, middle, high, padding] = [0x3c00, 0x4000, 0x4200, 0x7000];
  const halves = Uint16Array.of(padding, padding, low, high, middle, padding, high, low, middle).subarray(1);
  const layout = { vocab: 3, rows: 2, offset: 1, rowStride: 4 };
  for (const [logits, dtype] of [
    [halves, "f16"],
    [halves, "bf16"],
    [Float32Array.from(halves), undefined],
  ]) {
    assert.deepEqual(tokensOf(sampler.sample(logits, { ...layout, dtype }, [GREEDY, GREEDY])), [1, 0]);
  }
  const [{ prob }] = sampler.sample(halves, { ...layout, dtype: "f16" }, [{ uniform: 0 }]);
  assert.ok(Math.abs(prob - 1 / (1 + Math.E + Math.E ** 2)) < 1e-6);
});

test("only the layout's rows are copied", async () => {
  const [fresh, positions] = [await Sampler.create(), new Float32Array(2 * 4000 * 1000)];
  fresh.sample(positions, { vocab: 1000, rows: 2, offset: 3999 * 1000, rowStride: 4000 * 1000 }, [GREEDY, GREEDY]);
  assert.ok(fresh.stats().wasmBytes < positions.byteLength / 8);
});

test("a batch reads and writes its other arrays", () => {
  const [logits, layout] = [Float32Array.of(0, 9, 5, 0, 0, 9, 9, 0, 0), { rows: 3, vocab: 3 }];
  const [tokens, values] = [new Uint32Array(3).fill(7), new Float32Array(8)];
  const requests = [
    { ...GREEDY, score: { first: 1, count: 1 } },
    { ...GREEDY, mask: { row: 1 } },
  ];
  const [scored] = sampler.sample(logits, layout, requests, {
    tokens,
    fallbackToken: 2,
    output: { values, of: { sortedTopK: 2 } },
    masks: { values: Uint32Array.of(7, 0), wordsPerMask: 1 },
    scoredTokens: Uint32Array.of(0, 2),
  });
  assert.deepEqual([...tokens], [1, 2, 7]);
  assert.deepEqual([...values.subarray(0, 2), ...new Uint32Array(values.buffer, 8, 2)], [9, 5, 1, 2]);
  assert.equal(scored.scores[0].rank, 2);

  // The target gives the first draft 0.98, so only a drafter that was sure of it has it rejected at 0.99.
  const drafted = { draftTokens: { first: 0, count: 1 }, draftRow: 0, draftUniforms: [0.99], uniform: 0.5 };
  const accepted = (areProbabilities) => {
    const draftRows = { values: Float32Array.of(0, 1, 0), layout: { vocab: 3 }, areProbabilities };
    return tokensOf(
      sampler.sample(logits, layout, [drafted], { draftRows, draftTokens: Uint32Array.of(1) })[0].accepted,
    );
  };
  assert.deepEqual([accepted(false), accepted(true)], [[1], []]);
});

test("a pool keeps histories", () => {
  const pool = sampler.createSequences(2, 16);
  const sequence = pool.create([2]);
  const request = { ...GREEDY, sequence, presencePenalty: 9, stopTokens: [3] };
  for (let step = 0; step < 6; step++) sampler.sample(Float32Array.of(4, 3, 2, 1), { vocab: 4 }, [request]);
  const fork = pool.fork(sequence);
  pool.truncate(fork, 2);
  pool.append(fork, [2]);
  pool.appendPrompt(fork, Uint32Array.of(1));
  assert.deepEqual(
    pool
      .read(
        [
          [sequence, 1],
          [fork, 0],
        ],
        8,
      )
      .map(({ tokens, finish }) => [tokens, finish]),
    [
      [[0, 1, 2, 3], "stop"],
      [[2, 0, 2, 1], null],
    ],
  );
  assert.throws(() => pool.create([]), { code: "NoFreeSequence" });
  pool.release(sequence);
  assert.throws(() => pool.fork(sequence), { code: "StaleSequence" });
});

test("a search finds what a greedy loop misses", () => {
  // After 0, which is likelier at first, nothing is likely. After 1, 2 is certain.
  const after = [
    [0.34, 0.33, 0.33],
    [0, 0, 1],
    [0.6, 0.4, 0],
  ];
  const pool = sampler.createSequences(4, 3);
  const search = pool.createSearch([2], 2);
  let latest = [2, 2];
  for (let step = 0; step < 2; step++) {
    const logits = Float32Array.from(
      latest.flatMap((token) => after[token]),
      Math.log,
    );
    latest = tokensOf(sampler.sample(logits, { rows: 2, vocab: 3 }, [{ search, maxTokens: 2 }])[0].beams);
  }
  const [{ finish, hypotheses }] = pool.readSearches([search]);
  assert.deepEqual(
    [finish, hypotheses.map(({ tokens }) => tokens)],
    [
      "length",
      [
        [1, 2],
        [0, 0],
      ],
    ],
  );
  assert.ok(Math.abs(hypotheses[0].score - Math.log(0.4) / 2) < 1e-6);
  pool.releaseSearch(search);
  assert.equal(pool.createSearch([], 2).beams, 2);
});

test("errors name the field as the caller spelled it", async () => {
  const [logits, layout] = [new Float32Array(4), { vocab: 4 }];
  const foreign = (await Sampler.create()).createSequences(2, 4);
  const cases = [
    [[logits, layout, [{ topP: 2 }]], "topP", /^request 0: topP is 2/],
    [[logits, layout, [{ top_p: 2 }]], "top_p", /^request 0: top_p is 2/],
    ...["top_pp", "topPP", "TopK", "__proto__"].map((key) => [
      [logits, layout, [{ [key]: 1 }]],
      key,
      new RegExp(`is "${key}", but must be one of .*topK`),
    ]),
    [[logits, layout, [{ order: ["top_kk", "topKK"] }]], undefined, /"top_kk", but/],
    [[logits, layout, [{ order: ["topKK"] }]], undefined, /"topKK", but/],
    [[logits, layout, [{ temperature: "very_hot" }]], "temperature", /"very_hot"/],
    [[logits, layout, [{ search: foreign.createSearch([], 1) }]], "search", /of this sampler's/],
    [[logits, { rows: 2, vocab: 2 }, [{ beams: 2, maxTokens: 2 }]], "search", /missing/],
    [[logits, layout, [Promise.resolve(GREEDY)]], undefined, /Promise/],
    [[[1, 2, 3, 4], layout, [GREEDY]], "logits", /an array of 4, but must be a Float32Array/],
    [[new Uint16Array(4), layout, [GREEDY]], "dtype", /f16 or bf16 for a Uint16Array/],
    [[logits, { vocab: 4, dtype: "f16" }, [GREEDY]], "dtype", /f32 for a Float32Array/],
    [[logits, { vocab: 2, rows: 2, row_stride: 2 }, [GREEDY]], "row_stride", /may only have/],
    [[logits, { vocab: 2, rows: 2, rowStride: 1 }, [GREEDY]], "rowStride", /at least the vocabulary/],
    [[logits, { vocab: 4, offset: 1 }, [GREEDY]], "logits", /holds 4 elements, but 5/],
    [[logits, { vocab: 0, rows: 2 ** 32 - 1 }, [GREEDY]], undefined, /vocabulary is 0/],
    [[logits, layout, [GREEDY], { tokens: [0] }], "tokens", /Uint32Array/],
    [[logits, layout, [GREEDY], { output: { buffer: logits, of: "softmax" } }], "buffer", /may only have values, of/],
    [[logits, layout, [GREEDY], { output: { values: logits, of: { sortedTopk: 1 } } }], "sortedTopk", /may only have/],
  ];
  for (const [batch, field, message] of cases) {
    assert.throws(() => sampler.sample(...batch), { name: "SamplerError", field, message });
  }
  assert.deepEqual(tokensOf(sampler.sample(logits, layout, [GREEDY])), [0]);
});

test("its memory does not grow over 10,000 steps", () => {
  const sizes = [200, 9800].map((steps) => {
    for (let step = 0; step < steps; step++) {
      const pool = sampler.createSequences(1, 64);
      sampler.sample(REAL_ROWS, { vocab: 1000 }, [{ topP: 0.9, repetitionPenalty: 2, sequence: pool.create([step]) }]);
      pool.destroy();
    }
    return sampler.stats();
  });
  assert.deepEqual(sizes[1], sizes[0]);
});
