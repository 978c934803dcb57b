// Each runs in the browser, and returns what ../transformers/browser.test.js checks.

import * as library from "@huggingface/transformers";
import { fromOnnx, Sampler } from "logit-sampler";
import { attachSampler, detachSampler } from "logit-sampler/transformers";
import { withReads } from "./gpu.js";

Object.assign(library.env, { allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false });
delete library.env.backends.onnx.wasm.wasmPaths;

let loaded;

/** `task` is that of a pipeline, or null for a bare model. The one before is disposed of, and its device with it. */
export async function load(task, id, options) {
  await loaded?.dispose();
  loaded = undefined;
  const all = { dtype: "fp32", ...options };
  loaded = await (task ? library.pipeline(task, id, all) : library.AutoModelForCausalLM.from_pretrained(id, all));
}

/** Gives what a call gave, and the bytes of each readback. */
function watched(isAttached, call) {
  (isAttached ? attachSampler : detachSampler)(loaded);
  return withReads(async () => ({ output: await call() }));
}

export const pipe = (isAttached, input, options) =>
  watched(isAttached, () => loaded(typeof input === "string" ? input : Float32Array.from(input), options));

function asInputs(prompts) {
  const input_ids = new library.Tensor("int64", prompts.flat().map(BigInt), [prompts.length, prompts[0].length]);
  return { input_ids, attention_mask: library.ones_like(input_ids) };
}

async function tokens(prompts, { banned, ...options }) {
  const logits_processor = banned && [new library.SuppressTokensLogitsProcessor(banned)];
  const output = await loaded.generate({ ...asInputs(prompts), ...options, logits_processor });
  return output.tolist().map((row) => row.map(Number));
}

export const generate = (isAttached, prompts, options) => watched(isAttached, () => tokens(prompts, options));

export const generateAtOnce = (calls) => watched(true, () => Promise.all(calls.map((call) => tokens(...call))));

/** After each round, how many buffers have been made and not destroyed. */
export async function liveBuffers(prompts, calls) {
  attachSampler(loaded);
  const [{ createBuffer }, { destroy }, live, counts] = [GPUDevice.prototype, GPUBuffer.prototype, new Set(), []];
  GPUDevice.prototype.createBuffer = function (descriptor) {
    const buffer = createBuffer.call(this, descriptor);
    // The runtime leaves what it maps to the garbage collector.
    if (!(descriptor.usage & (GPUBufferUsage.MAP_READ | GPUBufferUsage.MAP_WRITE))) live.add(buffer);
    return buffer;
  };
  GPUBuffer.prototype.destroy = function () {
    live.delete(this);
    destroy.call(this);
  };
  for (let round = 0; round < 6; round++) {
    for (const options of calls) await tokens(prompts, options).catch((error) => error.code ?? Promise.reject(error));
    counts.push(live.size);
  }
  [GPUDevice.prototype.createBuffer, GPUBuffer.prototype.destroy] = [createBuffer, destroy];
  return counts;
}

export async function sampleByHand(prompts) {
  const { logits } = await loaded(asInputs(prompts));
  const sampler = await Sampler.create(await library.env.backends.onnx.webgpu.device);
  const samples = await sampler.sample(
    ...fromOnnx(logits),
    prompts.map(() => ({ temperature: 0 })),
  );
  return samples.map((sample) => sample.token);
}
