// The Rust crate's program and its real rows, to compare with.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE, run } from "./project.js";

export const VOCAB = 50257;

/** The data of GPT-2's eight rows follows a header of 128 bytes. */
export const REAL_ROWS = new Float32Array(
  new Uint8Array(readFileSync(join(PACKAGE, "../data/gpt2.npy")).subarray(128)).buffer,
);

export const inSnakeCase = (request) =>
  JSON.parse(JSON.stringify(request).replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
export const jsonLines = (values) => values.map((value) => JSON.stringify(value)).join("\n");

const program = process.env.LOGIT_SAMPLER ? [process.env.LOGIT_SAMPLER] : ["cargo", "run", "--quiet", "--"];

/** What its `sample` prints for each request. */
export function crateSamples(logits, requests, flags = []) {
  const command = [...program, "sample", logits, "--json", "--requests", "-", ...flags];
  return run(join(PACKAGE, ".."), command, jsonLines(requests.map(inSnakeCase)))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export const tokensOf = (samples) => samples.map((sample) => sample.token);

const history = { prompt: [464, 3290, 318, 257], output: [262, 11, 262, 11, 262] };
const kinds = [
  { temperature: 0 },
  { temperature: 0.8 },
  { temperature: 0.7, topK: 50, topP: 0.9, keepTies: true, topLogprobs: 5 },
  { temperature: 1.5, topP: 0.95 },
  { minP: 0.05, dynatempRange: 0.5, dynatempExponent: 2, score: [13, 40000] },
  { order: "llama.cpp", topK: 40, typicalP: 0.9, temperature: 0.8, xtcProbability: 0.5, xtcThreshold: 0.05 },
  { topNSigma: 1, epsilonCutoff: 3e-4, etaCutoff: 3e-4, temperatureLast: true, topLogprobs: 2, finalLogprobs: true },
  { topH: 0.4, topA: 0.2, guidanceRow: 0, guidanceScale: 1.5, topLogprobs: 1, editedLogprobs: true },
  { bannedTokens: [[0, [11, 13]]], timestampBegin: 50000, timestampEot: 49990, maxInitialTimestamp: 50 },
  { ...history, thinkingBudget: 2, thinkingStart: [318], thinkingEnd: [7, 8], forcedTokens: [[9, 1]] },
  { topP: 0.3, minKeep: 5, adaptiveTarget: 0.2, adaptiveDecay: 0.5, state: [null, 0.5, 2] },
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

/** Every kind of setting, on every real row. */
export const REQUESTS = kinds.flatMap((kind, step) =>
  Array.from({ length: 8 }, (_, row) => ({ ...kind, row, step, seed: row })),
);
