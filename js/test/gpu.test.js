import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Sampler as CpuSampler } from "logit-sampler/cpu";
import { openProject } from "./browser.js";
import { crateSamples, inSnakeCase, jsonLines, REAL_ROWS, REQUESTS, tokensOf, VOCAB } from "./crate.js";
import { CASTS, tinyLogits, tinyModel } from "./models/tiny.js";
import { createProject, documented, PACKAGE, run } from "./project.js";
import { searchRealRows } from "./page/search.js";

const root = createProject(["onnxruntime-web"]);
mkdirSync(join(root, "public"));
writeFileSync(join(root, "public/plain.onnx"), tinyModel());
writeFileSync(join(root, "public/merged.onnx"), tinyModel({ isMerged: true }));
const project = await openProject(root, ["index.html"]);
const { scenario } = project;
after(() => project.close());

test("the README reaches a token in ten lines, on Vite's development server", async () => {
  const script = documented("README.md", "logit-sampler");
  assert.ok(script.trim().split("\n").length <= 10);
  writeFileSync(join(root, "readme.js"), script);
  writeFileSync(join(root, "readme.html"), '<script type="module" src="./readme.js"></script>');
  const page = await project.browser.newPage();
  const logged = page.waitForEvent("console", { predicate: (message) => message.type() === "log", timeout: 120_000 });
  await page.goto(await project.develop("readme.html"));
  const expected = crateSamples("1.2,-1.5,2.1,1.9", [{ temperature: 0.7, topP: 0.9, seed: 42 }]);
  assert.deepEqual([Number((await logged).text())], tokensOf(expected));
  await page.close();
});

test("a roster gives a fresh batch's samples, and is uploaded only when it changes", async () => {
  const { kept, fresh, planned, unseeded, failure } = await scenario("rosterBesideFreshBatches");
  assert.deepEqual(kept, fresh);
  assert.deepEqual(planned, [0, 4, 9, 10]);
  assert.ok(new Set(unseeded).size > 3, `${unseeded}`);
  assert.deepEqual(failure.slice(0, 3), ["InvalidRequest", 2, "topP"]);
});

test("real rows give what the reference allows, and the crate's tokens", async () => {
  const samples = await scenario("onRealRows", REQUESTS);

  const judge = [
    "cargo",
    "run",
    "--quiet",
    "--locked",
    "--example",
    "judge",
    "--",
    join(root, "public/gpt2.f32"),
    "50257",
  ];
  const mismatches = (samples) =>
    run(
      join(PACKAGE, "core"),
      judge,
      jsonLines(samples.map((sample, index) => inSnakeCase([REQUESTS[index], sample]))),
    );
  assert.equal(mismatches(samples), "");
  assert.notEqual(mismatches([{ ...samples[0], token: samples[0].token + 1 }]), "");
  // A uniform that is within the tolerance of a boundary may fall either way.
  const different = tokensOf(crateSamples("data/gpt2.npy", REQUESTS)).filter(
    (token, index) => token !== samples[index].token,
  );
  assert.ok(different.length <= 1, `${different.length} of ${REQUESTS.length} differ`);
});

test("lists may come in every form", async () => {
  const { tokens, status, scores } = await scenario("everyFormOfList");
  assert.deepEqual([tokens, status], [[2, 1, null, 1, 2, 2, 1, 0, 0, 0], "empty"]);
  assert.deepEqual([scores[0], scores[1].token, scores[1].rank], [{ token: 3, logprob: -Infinity, rank: 4 }, 2, 3]);
});

test("a request without a seed draws at random", async () => {
  assert.ok(new Set(await scenario("unseededDraws")).size >= 5);
});

test("a loop runs in one submit, on a sequence", async () => {
  const { updates, written, stale } = await scenario("loopInOneSubmit");
  assert.deepEqual(written, [0, 1, 2, 3, 1, 1]);
  assert.deepEqual(
    updates.map(({ tokens, finish, length }) => [tokens, finish, length]),
    [
      [[0, 1, 2, 3], "stop", 5],
      [[2, 0, 2, 1], null, 4],
    ],
  );
  assert.ok(Math.abs(updates[0].logprobs[0] + 0.4402) < 1e-3);
  assert.equal(stale[0], "StaleSequence");
});

test("steps may be submitted in any order", async () => {
  assert.deepEqual(await scenario("stepsOutOfOrder"), [0, 1]);
});

test("drafts are verified, and a distribution is written", async () => {
  assert.deepEqual(await scenario("draftsAndOutputs"), { tree: [[1], 0], run: [1, 2], probabilities: [0, 1, 0, 0] });
});

test("tokens, an output and scores are served together", async () => {
  assert.deepEqual(await scenario("allAtOnce"), { written: [1, 1, 2], ranks: [2, 2] });
});

test("a sequence counts its steps, and streams differ", async () => {
  const { counted, byHand, otherStream } = await scenario("stepsAndStreams");
  assert.deepEqual(counted, byHand);
  assert.equal(new Set([...counted, ...otherStream]).size, 8);
});

test("searches find what they find on the CPU", async () => {
  const sampler = await CpuSampler.create();
  const pool = sampler.createSequences(10, 16);
  const expected = await searchRealRows({
    create: (prompt, beams) => pool.createSearch(prompt, beams),
    sample: (requests) => sampler.sample(REAL_ROWS, { rows: 8, vocab: VOCAB }, requests),
    read: (searches) => pool.readSearches(searches),
  });
  const { steps, updates, released } = await scenario("searches");
  assert.deepEqual(steps, expected.steps);
  assert.deepEqual(
    updates.map(({ hypotheses }) => hypotheses.length),
    [3, 2],
  );
  for (const [index, { hypotheses }] of updates.entries()) {
    for (const [place, { tokens, score }] of expected.updates[index].hypotheses.entries()) {
      assert.deepEqual(hypotheses[place].tokens, tokens);
      assert.ok(Math.abs(hypotheses[place].score - score) < 1e-3);
    }
  }
  assert.equal(released[0], "StaleSequence");
});

test("a seed moves on with the history unless a step is given, and masks intersect", async () => {
  const [counted, second, given, first, masked] = await scenario("seededSteps");
  assert.deepEqual([counted, given, masked], [second, first, 2]);
  assert.notEqual(counted, first);
});

test("a buffer that could not be made is named, and is not used again", async () => {
  const outcomes = await scenario("failedBuffers");
  for (const role of ["upload", "staging", "scratch", "results", "tokens"]) {
    assert.deepEqual(outcomes[role], ["OutOfMemory", [1]], role);
  }
  assert.deepEqual(outcomes.mapping, ["Refused", [1]]);
});

test("an onnxruntime tensor is taken as it is", async () => {
  const { tokens, onHost } = await scenario("onnxTensors");
  assert.deepEqual(tokens, ["10", "01", "0110", "10", "01", "0110"]);
  assert.match(onHost[3], /location is cpu, but must be gpu-buffer/);
});

test("errors name the request and the field", async () => {
  const { found, afterwards } = await scenario("failures");
  const expected = [
    ["InvalidRequest", 1, "topP", /^request 1: topP is 1.5, but must be from 0 to 1$/],
    ["InvalidRequest", 0, "topLogprobs", /from 0 to 128/],
    ["InvalidRequest", 0, "temperature", /is NaN/],
    ["InvalidRequest", 0, "mask", /must be a Uint32Array/],
    ["InvalidRequest", 0, "topk", /"topk", but must be one of .*topK/],
    ["InvalidArgument", undefined, "dtype", /one of f32, f16, bf16/],
    ["BufferTooSmall", undefined, undefined, /holds 16 bytes, but 20/],
    ["MissingUsage", undefined, "logits", /STORAGE/],
    ["Refused", undefined, undefined, /destroyed/],
    ["InvalidArgument", undefined, "row_stride", /may only have .*rowStride/],
    ["InvalidArgument", undefined, "fallback", /may only have .*fallbackToken/],
    ["InvalidArgument", undefined, "ofset", /^tokens has the key/],
    [
      "InvalidArgument",
      undefined,
      "logits",
      /^logits is .object Float32Array., but must be a GPUBuffer: logit-sampler.cpu takes arrays$/,
    ],
    ...[/is undefined/, /Promise/, /GPUAdapter/].map((message) => ["InvalidArgument", undefined, "device", message]),
  ];
  for (const [index, [code, request, field, message]] of expected.entries()) {
    assert.deepEqual(found[index].slice(0, 3), [code, request, field]);
    assert.match(found[index][3], message);
  }
  assert.deepEqual(afterwards, [0]);
});

test("a destroyed sampler and a lost device are rejections", async () => {
  const { destroyed, lost } = await scenario("ends");
  assert.deepEqual(
    [destroyed[0], destroyed[1][0], lost[0][0], lost[1][0]],
    [[1], "Destroyed", "DeviceLost", "DeviceLost"],
  );
});

test("kernels are compiled asynchronously, and samples keep their order", async () => {
  assert.deepEqual(await scenario("compiling"), { blocking: 0, order: [0, 1], progress: 1 });
});

test("nothing grows over 10,000 steps", async () => {
  const { states, wrong } = await scenario("steadyState", 10_000);
  assert.deepEqual([states[1], wrong], [states[0], 0]);
});

test("it works in a worker", async () => {
  assert.equal(await scenario("inWorker"), 1);
});

for (const model of ["plain", "merged"]) {
  test(`the example decodes a ${model} model on onnxruntime-web, and no logit comes back`, async () => {
    const page = await project.browser.newPage();
    await page.addInitScript(() => delete globalThis.Float16Array);
    await page.goto(project.url);
    const [prompt, request] = [
      [1, 2, 3],
      { temperature: 0.7, topK: 20, repetitionPenalty: 1.1, seed: 5, maxTokens: 6 },
    ];
    const decode = (args) => globalThis.scenarios.decodeExample(...args);
    const { tokens, reads } = await page.evaluate(decode, [
      model === "merged" ? CASTS : [],
      `/${model}.onnx`,
      prompt,
      request,
    ]);
    await page.close();

    const rows = tokens.map((_, step) => tinyLogits([...prompt, ...tokens.slice(0, step)]).join());
    const requests = tokens.map((_, step) => ({ ...request, prompt, output: tokens.slice(0, step), step, row: step }));
    assert.deepEqual([tokens.length, tokens], [6, tokensOf(crateSamples(rows.join(";"), requests))]);
    // The merged one's cache comes to the host for its casts.
    if (model === "plain") assert.equal(Math.max(...reads), 16);
  });
}
