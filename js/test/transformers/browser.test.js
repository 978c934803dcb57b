// transformers.js in Chromium. SwiftShader takes many seconds over a real model's body, so that runs on the CPU provider.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { openProject } from "../browser.js";
import { MODELS } from "../models/hub.js";
import { buildSmolLm2, SMOLLM2 } from "../models/smollm2.js";
import { speech } from "../models/speech.js";
import { CASTS, VOCAB, writeTinyModel } from "../models/tiny.js";
import { buildWhisper, WHISPER } from "../models/whisper.js";
import { createProject, link } from "../project.js";

const [chatBody, whisperBody] = [await buildSmolLm2(), await buildWhisper()];
const root = createProject(["@huggingface/transformers"]);
for (const id of [SMOLLM2, WHISPER]) link(join(MODELS, id), join(root, "models", id));
writeTinyModel(join(root, "models/tiny"));
writeTinyModel(join(root, "models/half"), { hasHalfLogits: true });
const project = await openProject(root, ["transformers.html"]);
const { scenario } = project;
after(() => project.close());

const [OURS, STOCK] = [true, false];
const onWebGpu = (forceCpuNodeNames) => ({
  device: "webgpu",
  session_options: { executionProviders: [{ name: "webgpu", forceCpuNodeNames }] },
});
const count = (reads, bytes) => reads.filter((own) => own === bytes).length;

const PROMPTS = [
  [1, 2, 3],
  [500, 7, 1000],
];
const SEARCH = { num_beams: 3, num_return_sequences: 2, no_repeat_ngram_size: 1, max_new_tokens: 6 };
const CALLS = [
  { repetition_penalty: 3, max_new_tokens: 6 },
  { do_sample: true, temperature: 2, top_p: 0.9, seed: 1, max_new_tokens: 6 },
  SEARCH,
  { banned: [...Array(900).keys()], max_new_tokens: 6 },
];
let onHost;

test("with no WebGPU, the page fetches only the CPU's core", async () => {
  const fetched = [];
  project.page.on("request", (request) => fetched.push(request.url()));
  await scenario("load", null, "tiny", { device: "wasm" });
  onHost = [];
  for (const options of CALLS) onHost.push((await scenario("generate", OURS, PROMPTS, options)).output);
  assert.deepEqual(onHost[0], (await scenario("generate", STOCK, PROMPTS, CALLS[0])).output);
  assert.deepEqual(
    fetched.flatMap((url) => /\/(on-\w+)/.exec(url)?.[1] ?? []),
    ["on-cpu"],
  );
});

test('with device: "webgpu", only the prompt\'s logits come back, and the tokens are those of the CPU', async () => {
  await scenario("load", null, "tiny", { device: "webgpu" });
  const results = [];
  for (const options of CALLS) results.push(await scenario("generate", OURS, PROMPTS, options));
  assert.deepEqual(
    results.map(({ output }) => output),
    onHost,
  );
  const [ofPrompts, ...later] = results[0].reads;
  assert.deepEqual([ofPrompts >= 4 * 6 * VOCAB, later], [true, Array(6).fill(16 * PROMPTS.length)]);
  assert.ok(Math.max(...results[2].reads.slice(1)) < VOCAB);
  assert.deepEqual(
    (
      await scenario(
        "generateAtOnce",
        CALLS.map((options) => [PROMPTS, options]),
      )
    ).output,
    onHost,
  );
  assert.deepEqual((await scenario("generate", STOCK, PROMPTS, CALLS[0])).output, onHost[0]);
});

test("no buffer is left behind, even by a call that fails", async () => {
  const counts = await scenario("liveBuffers", PROMPTS, [...CALLS, { banned_tokens: [[2, 5]], allowed: [5] }]);
  assert.equal(counts.at(-1), counts.at(-3), String(counts));
});

test("a session that keeps every output on the GPU gives back nothing but tokens, on a new device", async () => {
  const session_options = { executionProviders: ["webgpu"], preferredOutputLocation: "gpu-buffer" };
  await scenario("load", null, "tiny", { device: "gpu", session_options });
  for (const [index, options] of CALLS.entries()) {
    const { output, reads } = await scenario("generate", OURS, PROMPTS, options);
    assert.deepEqual(output, onHost[index]);
    assert.ok(options.banned || Math.max(...reads) < VOCAB);
  }
  const { output } = await scenario("generate", OURS, PROMPTS, { max_new_tokens: 1 });
  assert.deepEqual(
    await scenario("sampleByHand", PROMPTS),
    output.map((row) => row.at(-1)),
  );
});

test("f16 logits of an odd vocabulary give the library's tokens", async () => {
  await scenario("load", null, "half", onWebGpu(CASTS));
  for (const options of [CALLS[0], CALLS[3]]) {
    const { output } = await scenario("generate", STOCK, PROMPTS, options);
    assert.deepEqual((await scenario("generate", OURS, PROMPTS, options)).output, output);
  }
});

test("SmolLM2 on the GPU equals the library when greedy, and heeds top_p", async () => {
  await scenario("load", "text-generation", SMOLLM2, onWebGpu(chatBody));
  const run = (which, options) =>
    scenario("pipe", which, "Once upon a time, the cat", { max_new_tokens: 6, ...options });
  const [rowBytes, greedy] = [4 * 49152, await run(STOCK)];
  const plain = await run(OURS);
  assert.deepEqual([plain.output, count(plain.reads, rowBytes), count(greedy.reads, rowBytes)], [greedy.output, 0, 5]);

  const penalties = { repetition_penalty: 1.8, no_repeat_ngram_size: 2 };
  const penalised = await run(STOCK, penalties);
  assert.notDeepEqual(penalised.output, greedy.output);
  assert.deepEqual((await run(OURS, penalties)).output, penalised.output);

  const narrow = { do_sample: true, temperature: 2, top_p: 1e-4 };
  assert.deepEqual((await run(OURS, narrow)).output, greedy.output);
  assert.notDeepEqual((await run(STOCK, narrow)).output, greedy.output);
});

test("Whisper searches with timestamps on the GPU", async () => {
  await scenario("load", "automatic-speech-recognition", WHISPER, onWebGpu(whisperBody));
  const options = { language: "en", return_timestamps: true, num_beams: 2, early_stopping: true };
  const { output, reads } = await scenario("pipe", OURS, [...speech("We will walk to the river.")], options);
  assert.deepEqual([output.text, output.chunks[0].timestamp[0]], [" We will walk to the river.", 0]);
  assert.equal(reads.filter((bytes) => Math.abs(bytes - 2 * 4 * 51865) < 16).length, 0);
});
