// The sampler, beside downloading the row and sampling it in JavaScript.

import { realRows, shared } from "./gpu.js";

const VOCAB = 50257;

/** It sorts only the tokens that could be kept, as a careful implementation would. */
function sampleOnHost(logits, { temperature = 1, topK = 0, topP = 1 }, uniform) {
  let top = 0;
  for (let id = 1; id < logits.length; id++) if (logits[id] > logits[top]) top = id;
  if (temperature === 0) return top;
  const weights = logits.map((logit) => Math.exp((logit - logits[top]) / temperature));
  const sum = (ids) => ids.reduce((total, id) => total + weights[id], 0);
  let total = weights.reduce((total, weight) => total + weight, 0);
  let ids;
  for (let least = 1e-2; ; least /= 30) {
    ids = [];
    for (let id = 0; id < weights.length; id++) if (weights[id] >= least) ids.push(id);
    if (topK ? ids.length >= topK : sum(ids) >= topP * total) break;
  }
  ids.sort((a, b) => logits[b] - logits[a]);
  if (topK) total = sum((ids = ids.slice(0, topK)));
  let mass = 0;
  const kept = ids.slice(0, 1 + ids.findIndex((id) => (mass += weights[id]) >= topP * total)).sort((a, b) => a - b);
  let running = 0;
  return kept.find((id) => (running += weights[id]) > uniform * mass);
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function timings() {
  const { sampler, device, upload, download } = await shared();
  const [logits, layout] = [upload(await realRows()), { rows: 8, vocab: VOCAB }];
  const workloads = {
    greedy: { temperature: 0 },
    "top-k-top-p": { temperature: 0.7, topK: 50, topP: 0.9 },
    "top-p": { topP: 0.95 },
  };
  const rows = [];
  for (const [workload, settings] of Object.entries(workloads)) {
    const [ours, theirs, encodes] = [[], [], []];
    let same = 0;
    await sampler.sample(logits, layout, [settings]);
    for (let step = 0; step < 64; step++) {
      const [row, uniform] = [step % 8, (step + 0.5) / 64];
      const request = { ...settings, row, uniform };
      const start = performance.now();
      const [{ token }] = await sampler.sample(logits, layout, [request]);
      const middle = performance.now();
      same +=
        token === sampleOnHost(await download(logits, Float32Array, 4 * row * VOCAB, 4 * VOCAB), settings, uniform);
      ours.push(middle - start);
      theirs.push(performance.now() - middle);
    }
    // The browser's clock ticks in tenths of a millisecond, so encodes are timed by the hundred.
    for (let round = 0; round < 15; round++) {
      const encoder = device.createCommandEncoder();
      const start = performance.now();
      for (let step = 0; step < 100; step++) sampler.encode(encoder, logits, layout, [{ ...settings, seed: 1, step }]);
      encodes.push((performance.now() - start) / 100);
      sampler.recycle(encoder);
      await device.queue.onSubmittedWorkDone();
    }
    const [sampled, downloaded, encoded] = [ours, theirs, encodes].map(median);
    const round = (value) => Number(value.toPrecision(3));
    rows.push({
      workload,
      "sampler, ms": round(sampled),
      "download and JavaScript, ms": round(downloaded),
      "theirs over ours": round(downloaded / sampled),
      "encode, ms": round(encoded),
      "same tokens of 64": same,
    });
  }
  const { vendor, architecture, isFallbackAdapter } = device.adapterInfo;
  return { adapter: `${vendor} ${architecture}${isFallbackAdapter ? ", a software adapter" : ""}`, rows };
}
