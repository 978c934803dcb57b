// The CPU entry, beside transformers.js's own sampling of the same rows. It runs in Node and in a browser.

import { LlamaForCausalLM, random, softmax, TemperatureLogitsWarper, Tensor, topk } from "@huggingface/transformers";
import { Sampler } from "logit-sampler/cpu";
import { attachSampler } from "logit-sampler/transformers";

const [REAL_VOCAB, TOKENS, ROUNDS] = [50257, 200, 15];

// The steps of the library's loop, whose sampler it does not export.
const lastRow = (logits) => logits.slice(null, -1, null).to("float32");
const cooled = new TemperatureLogitsWarper(0.7);
async function stockDraw(logits) {
  const [values, ids] = await topk(logits[0], 50);
  return random.choices(ids.data, softmax(values.data));
}

/** A model that takes no time, so that `generate` is only the loop and its sampling. */
function instantModel(rows) {
  const model = new LlamaForCausalLM({ is_encoder_decoder: false }, {}, {});
  let step = 0;
  model.forward = async () => ({ logits: rows[step++ % rows.length] });
  const inputs = new Tensor("int64", [1n], [1, 1]);
  return [model, (options) => model.generate({ inputs, max_new_tokens: TOKENS, ...options })];
}

/** The median milliseconds for a token. They take turns. */
async function race(...rivals) {
  const times = rivals.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, rival] of rivals.entries()) {
      const start = performance.now();
      await rival();
      times[index].push((performance.now() - start) / TOKENS);
    }
  }
  return times.map((own) => own.toSorted((first, second) => first - second)[ROUNDS >> 1]);
}

export async function timeBesideLibrary(realRows) {
  const [sampler, table] = [await Sampler.create(), []];
  for (const vocab of [REAL_VOCAB, 151936]) {
    const rowOf = (row) =>
      Float32Array.from({ length: vocab }, (_, id) => realRows[row * REAL_VOCAB + (id % REAL_VOCAB)]);
    const rows = Array.from({ length: 8 }, (_, row) => new Tensor("float32", rowOf(row), [1, 1, vocab]));
    const eachToken = (draw) => async () => {
      for (let step = 0; step < TOKENS; step++) await draw(rows[step % 8]);
    };
    const [[, stock], [model, ours]] = [instantModel(rows), instantModel(rows)];
    attachSampler(model);
    const inGenerate = (options) => [() => stock(options), () => ours(options)];
    const ownDraw = (request) => eachToken((logits) => sampler.sample(logits.data, { vocab }, [request]));
    const workloads = {
      "top-k 50 at 0.7": [
        eachToken((logits) => stockDraw(cooled([], lastRow(logits)))),
        ownDraw({ topK: 50, temperature: 0.7 }),
      ],
      "top-k 50": [eachToken((logits) => stockDraw(lastRow(logits))), ownDraw({ topK: 50 })],
      "top-k 50, without its slice": [eachToken(stockDraw), ownDraw({ topK: 50 })],
      "top-k 50 at 0.7, in generate": inGenerate({ do_sample: true, temperature: 0.7, top_k: 50 }),
      "greedy, in generate": inGenerate({}),
    };
    for (const [workload, rivals] of Object.entries(workloads)) {
      const [theirs, own] = await race(...rivals);
      const round = (value) => Number(value.toPrecision(3));
      table.push({
        vocab,
        workload,
        "transformers.js, ms": round(theirs),
        "ours, ms": round(own),
        "theirs over ours": round(theirs / own),
      });
    }
  }
  return table;
}
