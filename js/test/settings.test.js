import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Sampler } from "logit-sampler/cpu";
import { Config, StopStrings } from "logit-sampler/settings";
import { crateSamples, REAL_ROWS, REQUESTS, VOCAB } from "./crate.js";

const sampler = await Sampler.create();
const sample = (requests) => sampler.sample(REAL_ROWS, { rows: 8, vocab: VOCAB }, requests);

test("each engine's file draws what it draws in the crate's program", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "logit-sampler-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const files = {
    transformers: {
      do_sample: true,
      temperature: 1.4,
      top_p: 0.95,
      suppress_tokens: [860],
      begin_suppress_tokens: [1849],
    },
    openai: { model: "any", temperature: 1.2, logit_bias: { 287: -100 }, presence_penalty: 1 },
    vllm: { min_p: 0.02, top_k: 9, allowed_token_ids: [11, 13, 262, 287, 860], repetition_penalty: 1.5 },
    "llama.cpp": { n_predict: -1, samplers: ["temperature", "top_k"], temperature: 2, repeat_penalty: 2 },
    ollama: { keep_alive: "5m", options: { num_predict: 5, top_k: 7 } },
    sglang: { sampling_params: { max_new_tokens: 4, top_p: 0.8, top_k: 30 } },
  };
  const overrides = Array.from({ length: 8 }, (_, row) => ({ row, seed: row, step: 1, prompt: [11, 860], output: [] }));
  for (const [engine, file] of Object.entries(files)) {
    writeFileSync(join(folder, "file.json"), JSON.stringify(file));
    const config = await Config.read(file);
    const expected = crateSamples("data/gpt2.npy", overrides, [
      "--adapter",
      "cpu",
      "--config",
      join(folder, "file.json"),
    ]);
    // In reverse, so that no row is its request's index.
    const samples = sample(overrides.map((own) => config.request(VOCAB, own)).toReversed()).toReversed();
    const outcome = ({ token, prob, kept }) => [token, prob, kept];
    assert.deepEqual([config.engine, samples.map(outcome)], [engine, expected.map(outcome)]);
  }
});

test("every field comes back as a request that means the same", async () => {
  const config = await Config.read("{}", { engine: "openai" });
  const more = [
    { seed: 2n ** 64n - 1n, step: 2n ** 60n, stream: 3, logitBias: new Map([[860, -Infinity]]), row: 0 },
    {
      uniform: 0.999,
      xtcProbability: 0.5,
      xtcUniforms: [0.1],
      stopSequences: [[1, 2]],
      minTokens: 1,
      maxTokens: 1,
      row: 1,
    },
    { seed: 1, draftTokens: [860, 5], draftParents: [-1, -1], row: 0 },
    { seed: 1, draftTokens: [860], row: 0 },
    { seed: 1, output: [5, 6, 5], autoStep: true, dryMultiplier: 9, dryAllowedLength: 1, dryBreakers: [[5]], row: 2 },
  ];
  const requests = [...REQUESTS.filter((request) => !request.temperatureLast), ...more];
  assert.deepEqual(sample(requests.map((request) => config.request(VOCAB, request))), sample(requests));
});

test("a request is a plain object, as a person would write it", async () => {
  const config = await Config.read(
    '\uFEFF{"num_beams": 4, "early_stopping": "never", "length_penalty": 0.6, "max_length": 9}\r\n',
  );
  assert.deepEqual(config.request(100, { prompt: [1, 2] }), {
    temperature: 0,
    keepTies: true,
    maxTokens: 7,
    beams: 4,
    lengthPenalty: 0.6,
    earlyStopping: "never",
  });
  assert.deepEqual((await Config.read({}, { engine: "vllm" })).request(100).order, [
    "temperature",
    "minP",
    "topK",
    "topP",
  ]);
});

test("llama.cpp's breakers come from the tokens", async () => {
  const file = { dry_multiplier: 0.8, dry_sequence_breakers: ["\n"] };
  const config = await Config.read(file, { tokens: ["a", "é\n", Uint8Array.of(0xff), Uint8Array.of(10)] });
  assert.deepEqual(config.request(4).dryBreakers, [[1], [3]]);
});

test("a client's body cannot name a row, and slips are reported", async () => {
  const body = { row: 7, top_pp: 0.5, response_format: { type: "json_object" }, stop: ["END"] };
  const config = await Config.read(body, { engine: "openai", untrusted: true, handling: ["response_format", "stop"] });
  assert.equal(config.request(10).row, undefined);
  assert.deepEqual(
    config.passedOver.map(({ key }) => key),
    ["row", "top_pp"],
  );
  assert.match(config.warnings[1], /"top_pp" is passed over: the nearest key is top_p/);
  assert.deepEqual(config.stopStrings().push("THE END"), { text: "THE ", stop: 0 });
});

test("errors spell a key as the file or the caller did", async () => {
  const request = async (file, overrides, options) => (await Config.read(file, options)).request(10, overrides);
  const cases = [
    [["{"], "Syntax", undefined, /line 1, column \d+/],
    [[{ penalty_alpha: 0.6 }], "Unsupported", "penalty_alpha", /^penalty_alpha is 0.6/],
    [[{ top_p: 2 }], "InvalidArgument", "top_p", /^top_p is 2/],
    [[{}, { topP: 2 }], "InvalidArgument", "topP", /^topP is 2/],
    [[{}, { topPP: 2 }], "InvalidArgument", "topPP", /is "topPP"/],
    [[Promise.resolve({})], "InvalidArgument", "file", /Promise/],
    [[{}, {}, { engine: "vlm" }], "InvalidArgument", undefined, /"vlm", but must be one of/],
    [[{}, {}, { untrusted: true }], "InvalidArgument", "engine", /missing/],
    [[{}, {}, { trusted: false }], "InvalidArgument", "trusted", /may only have/],
  ];
  for (const [args, code, field, message] of cases) await assert.rejects(request(...args), { code, field, message });
});

test("stop strings are found however the tokens divide them", async () => {
  const bytes = new TextEncoder().encode("Le café ☕ est prêt");
  for (let cut = 0; cut <= bytes.length; cut++) {
    const stops = await StopStrings.create(["thé", "☕ est"]);
    const emitted = [bytes.subarray(0, cut), bytes.subarray(cut)].map((token) => stops.push(token));
    assert.deepEqual([emitted[0].text + emitted[1].text, emitted[1].stop], ["Le café ", 1]);
  }
  const stops = await StopStrings.create(["Paris"]);
  assert.deepEqual(
    [stops.push("It is Pa"), stops.flush(), stops.isEmpty],
    [{ text: "It is ", stop: null }, "Pa", false],
  );
  assert.throws(() => stops.push(7), { field: "token" });
  await assert.rejects(StopStrings.create("Paris"), { field: "strings" });
  await assert.rejects(StopStrings.create([""]), /empty/);
});
