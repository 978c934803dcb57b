import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { openProject, PACKAGE, run } from "./project.js";
import { tinyLogits } from "./tiny-model.js";

const project = await openProject();
const { scenario } = project;
after(() => project.close());

const inSnakeCase = (request) =>
  JSON.parse(JSON.stringify(request).replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
const jsonLines = (values) => values.map((value) => JSON.stringify(value)).join("\n");

const program = process.env.LOGIT_SAMPLER ? [process.env.LOGIT_SAMPLER] : ["cargo", "run", "--quiet", "--"];

/** The tokens of the Rust crate's program. */
function crateTokens(logits, requests) {
  const command = [...program, "sample", logits, "--json", "--requests", "-"];
  return run(join(PACKAGE, ".."), command, jsonLines(requests.map(inSnakeCase)))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).token);
}

test("the package is under 200 KB gzipped", () => {
  assert.ok(project.packed.size < 200_000, `${project.packed.size} bytes`);
});

test("its types stand on their own", () => {
  const source = `import { Sampler, type Sample } from "logit-sampler";
    export const draw = (sampler: Sampler, logits: GPUBuffer): Promise<Sample[]> => sampler.sample(logits, { vocab: 4 }, [{ topP: 0.9 }]);
    // @ts-expect-error: there is no such field.
    export const wrong = (sampler: Sampler, logits: GPUBuffer) => sampler.sample(logits, { vocab: 4 }, [{ top_p: 0.9 }]);`;
  writeFileSync(join(project.root, "user.ts"), source);
  const tsc = join(PACKAGE, "node_modules/typescript/bin/tsc");
  assert.equal(run(project.root, ["node", tsc, "--strict", "--noEmit", "--module", "nodenext", "user.ts"]), "");
});

test("the README reaches a token in ten lines, on Vite's development server", async () => {
  assert.ok(project.readme.trim().split("\n").length <= 10);
  const page = await project.browser.newPage();
  const logged = page.waitForEvent("console", { predicate: (message) => message.type() === "log", timeout: 120_000 });
  await page.goto(`${project.urls.development}readme.html`);
  assert.deepEqual(
    [Number((await logged).text())],
    crateTokens("1.2,-1.5,2.1,1.9", [{ temperature: 0.7, topP: 0.9, seed: 42 }]),
  );
  await page.close();
});

test("real rows give what the reference allows, and the crate's tokens", async () => {
  const history = { prompt: [464, 3290, 318, 257], output: [262, 11, 262, 11, 262] };
  const kinds = [
    { temperature: 0 },
    { temperature: 0.8 },
    { temperature: 0.7, topK: 50, topP: 0.9, keepTies: true, topLogprobs: 5 },
    { temperature: 1.5, topP: 0.95 },
    { minP: 0.05, dynatempRange: 0.5, dynatempExponent: 2, score: [13, 40000] },
    { order: "llama.cpp", topK: 40, typicalP: 0.9, temperature: 0.8, xtcProbability: 0.5, xtcThreshold: 0.05 },
    { topNSigma: 1, epsilonCutoff: 3e-4, etaCutoff: 3e-4, temperatureLast: true, topLogprobs: 2, finalLogprobs: true },
    { mirostatTau: 5, mirostatEta: 0.2, mirostatMu: 8 },
    {
      ...history,
      repetitionPenalty: 1.3,
      frequencyPenalty: 0.5,
      presencePenalty: 0.2,
      penaltyWindow: 8,
      logitBias: { 13: 4 },
    },
    {
      ...history,
      dryMultiplier: 1,
      dryBase: 2,
      dryWindow: 6,
      noRepeatNgramSize: 4,
      badWordsIds: [[262, 13]],
      sequenceBias: [[[290], 2]],
    },
  ];
  const requests = kinds.flatMap((kind, step) =>
    Array.from({ length: 8 }, (_, row) => ({ ...kind, row, step, seed: row })),
  );
  const samples = await scenario("onRealRows", requests);

  const judge = [
    "cargo",
    "run",
    "--quiet",
    "--locked",
    "--example",
    "judge",
    "--",
    join(project.root, "public/gpt2.f32"),
    "50257",
  ];
  const mismatches = (samples) =>
    run(
      join(PACKAGE, "core"),
      judge,
      jsonLines(samples.map((sample, index) => ({ settings: inSnakeCase(requests[index]), sample }))),
    );
  assert.equal(mismatches(samples), "");
  assert.notEqual(mismatches([{ ...samples[0], token: samples[0].token + 1 }]), "");
  // A uniform that is within the tolerance of a boundary may fall either way.
  const different = crateTokens("data/gpt2.npy", requests).filter((token, index) => token !== samples[index].token);
  assert.ok(different.length <= 1, `${different.length} of ${requests.length} differ`);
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
    ["InvalidRequest", 0, undefined, /"topk", but must be one of .*topK/],
    ["InvalidArgument", undefined, "dtype", /one of f32, f16, bf16/],
    ["BufferTooSmall", undefined, undefined, /holds 16 bytes, but 20/],
    ["MissingUsage", undefined, "logits", /STORAGE/],
    ["Refused", undefined, undefined, /destroyed/],
    ["InvalidArgument", undefined, "row_stride", /may only have .*rowStride/],
    ["InvalidArgument", undefined, "fallback", /may only have .*fallbackToken/],
    ["InvalidArgument", undefined, "ofset", /^tokens has the key/],
    ["InvalidArgument", undefined, "logits", /^logits is .object Float32Array., but must be a GPUBuffer$/],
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

test("the example decodes on onnxruntime-web, and no logit comes back", async () => {
  const page = await project.browser.newPage();
  await page.addInitScript(() => {
    const { prototype } = globalThis.GPUBuffer;
    const mapAsync = prototype.mapAsync;
    globalThis.largestRead = 0;
    prototype.mapAsync = function (mode, offset, size = this.size) {
      if (mode === globalThis.GPUMapMode.READ) globalThis.largestRead = Math.max(globalThis.largestRead, size);
      return mapAsync.call(this, mode, offset, size);
    };
  });
  const request = { temperature: 0.7, topK: 20, repetitionPenalty: 1.1, seed: 5, maxTokens: 6 };
  await page.goto(`${project.urls.built}example/?model=/tiny.onnx`);
  await page.getByLabel("Request").fill(JSON.stringify(request));
  await page.getByRole("button").click();
  await page.locator("button:enabled").waitFor({ timeout: 240_000 });
  assert.equal(await page.locator("#status").textContent(), "Done.");

  const [prompt, tokens] = [[1, 2, 3], (await page.locator("#tokens").textContent()).trim().split(" ").map(Number)];
  const rows = tokens.map((_, step) => tinyLogits([...prompt, ...tokens.slice(0, step)]).join());
  const requests = tokens.map((_, step) => ({ ...request, prompt, output: tokens.slice(0, step), step, row: step }));
  assert.deepEqual([tokens.length, tokens], [6, crateTokens(rows.join(";"), requests)]);
  assert.equal(await page.evaluate(() => globalThis.largestRead), 16);
});
