// Each runs in the browser, and returns what ../gpu.test.js checks.

import { fromOnnx, Sampler, SamplerError } from "logit-sampler";
import { InferenceSession, Tensor } from "onnxruntime-web/webgpu";
import { decode } from "./example/decode.ts";
import { open, realRows, shared, withReads } from "./gpu.js";
import { searchRealRows } from "./search.js";

const GREEDY = { temperature: 0 };
const tokensOf = (samples) => samples.map((sample) => sample.token);

async function failureOf(action) {
  try {
    await action();
    return "no error";
  } catch (error) {
    return error instanceof SamplerError ? [error.code, error.request, error.field, error.message] : String(error);
  }
}

export async function onRealRows(requests) {
  const { sampler, upload } = await shared();
  return sampler.sample(upload(await realRows()), { rows: 8, vocab: 50257 }, requests);
}

export async function everyFormOfList() {
  const { sampler, upload, device } = await shared();
  const breakers = sampler.createBreakers([[1], Uint32Array.of(3, 3)]);
  const dry = { output: [0, 1, 0, 1], dryMultiplier: 9, dryAllowedLength: 1 };
  const requests = [
    { mask: Uint32Array.of(0b1100) },
    { mask: { row: 1 } },
    { allowed: BigInt64Array.of(3n) },
    { logitBias: new Map([[0, -Infinity]]) },
    { logitBias: { 0: -Infinity, 1: -5 } },
    { prompt: Int32Array.of(-200, 0), output: Uint32Array.of(1), repetitionPenalty: 4 },
    dry,
    { ...dry, dryBreakers: breakers },
    { order: ["topK", "temperature"], topK: 2, seed: 2n ** 64n - 1n, topP: undefined },
    { score: { first: 0, count: 2 }, topLogprobs: 1 },
  ];
  const words = upload(Uint32Array.of(3, 2));
  const options = { masks: { buffer: words, wordsPerMask: 1 }, scoredTokens: { buffer: words } };
  const logits = upload(Float32Array.of(4, 3, 2, -Infinity, 0));
  const samples = await sampler.sample(
    logits,
    { vocab: 4 },
    requests.map((own) => ({ ...GREEDY, row: 0, ...own })),
    options,
  );
  await device.queue.onSubmittedWorkDone();
  return { tokens: tokensOf(samples), status: samples[2].status, scores: samples.at(-1).scores };
}

export async function unseededDraws() {
  const { sampler, upload } = await shared();
  const [logits, requests] = [upload(new Float32Array(5000)), [{ row: 0 }, { row: 0 }, { row: 0 }]];
  return (await Promise.all([0, 1].map(() => sampler.sample(logits, { vocab: 5000 }, requests)))).flatMap(tokensOf);
}

export async function loopInOneSubmit() {
  const { sampler, upload, download, device } = await shared();
  const [logits, tokens] = [upload(Float32Array.of(4, 3, 2, 1)), upload(new Uint32Array(6))];
  const pool = sampler.createSequences(2, 16);
  let encoder = device.createCommandEncoder();
  const sequence = pool.create(encoder, [2]);
  const request = { ...GREEDY, sequence, presencePenalty: 9, stopTokens: [3], topLogprobs: 0 };
  for (let step = 0; step < 6; step++) {
    sampler.encode(encoder, logits, { vocab: 4 }, [request], {
      tokens: { buffer: tokens, offset: 4 * step },
      fallbackToken: 1,
    });
  }
  const fork = pool.fork(encoder, sequence);
  pool.truncate(encoder, fork, 2);
  pool.append(encoder, fork, [2]);
  pool.appendPrompt(encoder, fork, Uint32Array.of(1));
  const reads = pool.readBack(
    encoder,
    [
      [sequence, 1],
      [fork, 0],
    ],
    8,
  );
  device.queue.submit([encoder.finish()]);
  const updates = [(await reads.read())[0], ...(await pool.read([[fork, 0]], 8))];

  pool.release(sequence);
  encoder = device.createCommandEncoder();
  const stale = await failureOf(() => sampler.encode(encoder, logits, { vocab: 4 }, [request]));
  pool.destroy();
  return { updates, written: [...(await download(tokens, Uint32Array))], stale };
}

export async function rosterBesideFreshBatches() {
  const { sampler, upload, device } = await shared();
  const logits = upload(await realRows());
  const roster = sampler.createRoster([
    { topK: 50, temperature: 2, seed: 1 },
    { topK: 50, temperature: 2, uniform: 0.5, output: Uint32Array.of(11), presencePenalty: 9 },
  ]);
  const [kept, fresh, uploaded, unseeded] = [[], [], [], []];
  const { writeBuffer } = device.queue;
  for (let step = 0; step < 12; step++) {
    if (step === 4) roster.push({ row: 0, topK: 50, temperature: 9 });
    if (step === 9) roster.set(0, { ...roster.requests[0], topK: 20 });
    if (step === 10) roster.remove(2);
    roster.setUniform(1, step / 12);
    const layout = { rows: 2, vocab: 50257, offset: 50257 * (step % 3) };
    device.queue.writeBuffer = function (buffer, offset, words) {
      uploaded.push(words.byteLength);
      writeBuffer.call(this, buffer, offset, words);
    };
    const samples = await sampler.sample(logits, layout, roster).finally(() => delete device.queue.writeBuffer);
    kept.push(samples.slice(0, 2));
    unseeded.push(...tokensOf(samples.slice(2)));
    fresh.push(await sampler.sample(logits, layout, roster.requests.slice(0, 2)));
    roster.advance();
  }
  roster.push({ topP: 2 });
  const failure = await failureOf(() => sampler.sample(logits, { rows: 3, vocab: 50257 }, roster));
  roster.destroy();
  return { kept, fresh, unseeded, failure, planned: uploaded.flatMap((bytes, step) => (bytes > 1024 ? [step] : [])) };
}

export async function stepsOutOfOrder() {
  const { sampler, upload, device } = await shared();
  const logits = upload(Float32Array.of(9, 0, 0, 0, 0, 9, 0, 0));
  const steps = [0, 1].map((row) => {
    const encoder = device.createCommandEncoder();
    return { encoder, step: sampler.encodeWithReadback(encoder, logits, { rows: 2, vocab: 4 }, [{ ...GREEDY, row }]) };
  });
  for (const { encoder } of steps.toReversed()) sampler.submit(encoder);
  return (await Promise.all(steps.map(({ step }) => step.read()))).flatMap(tokensOf);
}

export async function draftsAndOutputs() {
  const { sampler, upload, download } = await shared();
  const [logits, layout] = [upload(Float32Array.of(0, 9, 0, 0, 0, 0, 9, 0, 9, 0, 0, 0)), { rows: 3, vocab: 4 }];
  const request = { ...GREEDY, draftTokens: { first: 0, count: 2 } };
  const [verified] = await sampler.sample(logits, layout, [request], {
    draftTokens: { buffer: upload(Uint32Array.of(1, 0)) },
  });
  const output = { of: "probabilities", buffer: upload(new Float32Array(4)) };
  await sampler.sample(logits, layout, [GREEDY], { output });
  const [tree] = await sampler.sample(logits, layout, [{ ...GREEDY, draftTokens: [3, 1], draftParents: [-1, -1] }]);
  return {
    tree: [tree.path, tree.token],
    run: tokensOf([...verified.accepted, verified]),
    probabilities: [...(await download(output.buffer, Float32Array))],
  };
}

export async function allAtOnce() {
  const { sampler, upload, download } = await shared();
  const [logits, buffer] = [upload(Float32Array.of(0, 9, 5)), upload(new Uint32Array(5))];
  const [requests, output] = [[{ ...GREEDY, score: [2] }], { of: { sortedTopK: 2 }, buffer }];
  const [alone] = await sampler.sample(logits, { vocab: 3 }, requests, { output });
  const [both] = await sampler.sample(logits, { vocab: 3 }, requests, { output, tokens: { buffer, offset: 16 } });
  const [, , first, second, token] = await download(buffer, Uint32Array);
  return { written: [token, first, second], ranks: [alone, both].map((sample) => sample.scores[0].rank) };
}

export async function stepsAndStreams() {
  const { sampler, upload, device } = await shared();
  const [logits, pool] = [upload(new Float32Array(5000)), sampler.createSequences(1, 8)];
  const encoder = device.createCommandEncoder();
  const sequence = pool.create(encoder, []);
  sampler.submit(encoder);
  const drawn = { counted: [], byHand: [], otherStream: [] };
  for (let step = 0; step < 4; step++) {
    const requests = [{ sequence, autoStep: true }, { step }, { step, stream: 1 }];
    const seeded = requests.map((request) => ({ ...request, row: 0, seed: 7 }));
    const tokens = tokensOf(await sampler.sample(logits, { vocab: 5000 }, seeded));
    Object.values(drawn).forEach((list, index) => list.push(tokens[index]));
  }
  return drawn;
}

export async function searches() {
  const { sampler, upload, device } = await shared();
  const [logits, pool] = [upload(await realRows()), sampler.createSequences(10, 16)];
  const submitted = (record) => {
    const encoder = device.createCommandEncoder();
    const recorded = record(encoder);
    sampler.submit(encoder);
    return recorded;
  };
  const read = (searches) => submitted((encoder) => pool.readSearches(encoder, searches)).read();
  const { steps, updates, searches } = await searchRealRows({
    create: (prompt, beams) => submitted((encoder) => pool.createSearch(encoder, prompt, beams)),
    sample: (requests) => sampler.sample(logits, { rows: 8, vocab: 50257 }, requests),
    read,
  });
  pool.releaseSearch(searches[0]);
  return { steps, updates, released: await failureOf(() => read(searches)) };
}

export async function seededSteps() {
  const { sampler, upload } = await shared();
  const seeded = { row: 0, seed: 1, output: [1, 2] };
  const masked = { row: 0, temperature: 0, allowed: [1, 2], mask: Uint32Array.of(0b101) };
  const requests = [seeded, { ...seeded, step: 2 }, { ...seeded, step: 0 }, { row: 0, seed: 1 }, masked];
  return (await sampler.sample(upload(new Float32Array(4096)), { vocab: 4096 }, requests)).map(({ token }) => token);
}

/** No test can use up the memory, so the device is made to act as it would: an invalid buffer, and an error in its scope. */
function failOnce(device, role) {
  const { createBuffer, pushErrorScope, popErrorScope } = GPUDevice.prototype;
  const scopes = [];
  device.pushErrorScope = (filter) => (scopes.push({ filter }), pushErrorScope.call(device, filter));
  device.popErrorScope = () => {
    const { error } = scopes.pop();
    return popErrorScope.call(device).then((own) => error ?? own);
  };
  device.createBuffer = (descriptor) => {
    if (!descriptor.label?.endsWith(role)) return createBuffer.call(device, descriptor);
    delete device.createBuffer;
    const scope = scopes.findLast(({ filter }) => filter === "out-of-memory") ?? {};
    scope.error = new GPUOutOfMemoryError("no memory");
    pushErrorScope.call(device, "validation");
    const buffer = createBuffer.call(device, { ...descriptor, size: 2 * device.limits.maxBufferSize });
    popErrorScope.call(device);
    return buffer;
  };
}

export async function failedBuffers() {
  const { device, upload } = await open();
  const batch = [upload(Float32Array.of(0, 1)), { vocab: 2 }, [GREEDY]];
  const twice = async (sampler) => [
    (await failureOf(() => sampler.sample(...batch)))[0],
    tokensOf(await sampler.sample(...batch)),
  ];
  const outcomes = {};
  for (const role of ["upload", "staging", "scratch", "results", "tokens"]) {
    failOnce(device, role);
    outcomes[role] = await twice(await Sampler.create(device));
  }
  const { mapAsync } = GPUBuffer.prototype;
  GPUBuffer.prototype.mapAsync = async () => {
    GPUBuffer.prototype.mapAsync = mapAsync;
    throw new DOMException("no mapping", "OperationError");
  };
  return { ...outcomes, mapping: await twice(await Sampler.create(device)) };
}

export function decodeExample(forceCpuNodeNames, ...args) {
  const { create } = InferenceSession;
  const executionProviders = [{ name: "webgpu", forceCpuNodeNames }];
  InferenceSession.create = (url, options) => create(url, { ...options, executionProviders });
  return withReads(async () => ({ tokens: await Array.fromAsync(decode(...args)) }));
}

export async function onnxTensors() {
  const { sampler, upload } = await shared();
  // [2, 2, 3], whose last column is padding.
  const values = [1, 0, 9, 0, 1, 9, 0, 1, 9, 1, 0, 9];
  const tokens = [];
  for (const [dataType, Type] of [
    ["float32", Float32Array],
    ["float16", Float16Array],
  ]) {
    const tensor = Tensor.fromGpuBuffer(upload(Type.from(values)), { dataType, dims: [2, 2, 3] });
    for (const position of [undefined, 0, "all"]) {
      const [buffer, layout] = fromOnnx(position === 0 ? { ort_tensor: tensor } : tensor, { position, vocab: 2 });
      tokens.push(tokensOf(await sampler.sample(buffer, layout, Array(layout.rows).fill(GREEDY))).join(""));
    }
  }
  return { tokens, onHost: await failureOf(() => fromOnnx(new Tensor("float32", [1], [1]))) };
}

export async function failures() {
  const { sampler, upload } = await shared();
  const logits = upload(new Float32Array(4));
  const gone = upload(new Float32Array(4));
  gone.destroy();
  const attempts = [
    [logits, { vocab: 4 }, [GREEDY, { row: 0, topP: 1.5 }]],
    [logits, { vocab: 4 }, [{ topLogprobs: -1 }]],
    [logits, { vocab: 4 }, [{ temperature: NaN }]],
    [logits, { vocab: 4 }, [{ mask: [1] }]],
    [logits, { vocab: 4 }, [{ topk: 1 }]],
    [logits, { vocab: 4, dtype: "f64" }, []],
    [logits, { vocab: 5 }, [GREEDY]],
    [upload(new Float32Array(4), 0), { vocab: 4 }, [GREEDY]],
    [gone, { vocab: 4 }, [GREEDY]],
    [logits, { vocab: 2, row_stride: 4 }, [GREEDY]],
    [logits, { vocab: 4 }, [GREEDY], { fallback: 1 }],
    [logits, { vocab: 4 }, [GREEDY], { tokens: { buffer: gone, ofset: 4 } }],
    [new Float32Array(150_000), { vocab: 4 }, [GREEDY]],
  ];
  const found = [];
  for (const attempt of attempts) found.push(await failureOf(() => sampler.sample(...attempt)));
  const adapter = navigator.gpu.requestAdapter();
  for (const device of [undefined, adapter, await adapter]) found.push(await failureOf(() => Sampler.create(device)));
  return { found, afterwards: tokensOf(await sampler.sample(logits, { vocab: 4 }, [GREEDY])) };
}

export async function ends() {
  const { sampler, upload, device } = await open();
  const batch = [upload(Float32Array.of(0, 1)), { vocab: 2 }, [GREEDY]];
  await sampler.sample(...batch);
  const submitted = sampler.sample(...batch);
  sampler.destroy();
  const destroyed = [tokensOf(await submitted), await failureOf(() => sampler.sample(...batch))];

  const second = await sampler.constructor.create(device);
  await second.sample(...batch);
  const pending = failureOf(() => second.sample(...batch));
  device.destroy();
  return { destroyed, lost: [await pending, await failureOf(() => second.sample(...batch))] };
}

export async function compiling() {
  const { sampler, upload, device } = await open();
  let blocking = 0;
  const create = device.createComputePipeline.bind(device);
  device.createComputePipeline = (descriptor) => (blocking++, create(descriptor));
  const [logits, pool] = [upload(Float32Array.of(4, 3, 2, 1)), sampler.createSequences(1, 8)];
  await sampler.sample(logits, { vocab: 4 }, [GREEDY]);

  // The first waits for a kernel, and the second must not overtake it.
  const order = [];
  await Promise.all(
    [{ seed: 1 }, GREEDY].map((request, index) =>
      sampler.sample(logits, { vocab: 4 }, [request]).then(() => order.push(index)),
    ),
  );
  let progress;
  await sampler.warm({ vocab: 4 }, [GREEDY], (done, total) => (progress = done / total));
  const encoder = device.createCommandEncoder();
  sampler.encode(encoder, logits, { vocab: 3, offset: 1 }, [{ temperature: 0.5, sequence: pool.create(encoder, []) }]);
  return { blocking, order, progress };
}

export async function steadyState(steps) {
  const { sampler, upload, device } = await shared();
  const logits = upload(Float32Array.of(0, 1, 0, 0));
  let created = 0;
  const create = device.createBuffer.bind(device);
  device.createBuffer = (descriptor) => (created++, create(descriptor));
  const states = [];
  let wrong = 0;
  for (let step = 1; step <= steps; step++) {
    const requests = Array(1 + (step % 3)).fill({ ...GREEDY, row: 0, step, prompt: new Uint32Array(step % 50) });
    if (step % 10 === 0) {
      wrong += (await sampler.sample(logits, { vocab: 4 }, requests))[0].token !== 1;
    } else if (step % 10 === 1) {
      await failureOf(() => sampler.sample(logits, { vocab: 4 }, [{ topP: 2 }]));
    }
    const encoder = device.createCommandEncoder();
    sampler.encode(encoder, logits, { vocab: 4 }, requests);
    sampler.submit(encoder);
    if (step === 200 || step === steps) states.push({ ...sampler.stats(), created });
  }
  delete device.createBuffer;
  return { states, wrong };
}

export function inWorker() {
  const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
  });
}
