// A decoder in ONNX, small enough to follow by hand. It has a cache, and its logits at a position are
// that token's row of one table plus the sum of a second table's rows over the whole history.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BOOL, FLOAT, FLOAT16, Graph, INT64 } from "./graph.js";

export const VOCAB = 1001;

/** SwiftShader has no f16, so these must run on the CPU. */
export const CASTS = ["cast past_key_values.0.key", "cast all", "cast sum"];

const table = (salt) =>
  Float32Array.from(
    { length: VOCAB * VOCAB },
    (_, index) => ((Math.imul(index + salt, index * 40503 + salt) >>> 8) % 256) / 64,
  );
const [LATEST, EVERY] = [table(1), table(2)];

/** The sums are exact in f32. */
export function tinyLogits(history) {
  const logit = (id) =>
    history.reduce((sum, token) => sum + EVERY[token * VOCAB + id], LATEST[history.at(-1) * VOCAB + id]);
  return Array.from({ length: VOCAB }, (_, id) => logit(id));
}

/** A merged one has an f16 cache, and like Optimum's reads it only if `use_cache_branch` says so. */
export function tinyModel({ isMerged = false, hasHalfLogits = false } = {}) {
  const graph = new Graph();
  const [cacheType, logitType] = [isMerged, hasHalfLogits].map((isHalf) => (isHalf ? FLOAT16 : FLOAT));
  const cast = (x, to) => graph.op("Cast", [x], { to }, `cast ${x}`);
  const ids = graph.input("input_ids", INT64, ["batch_size", "new"]);
  graph.input("attention_mask", INT64, ["batch_size", "all"]);
  const rowsOf = (table) => graph.op("Gather", [graph.floats(table, [VOCAB, VOCAB]), ids]);

  let past = cast(graph.input("past_key_values.0.key", cacheType, ["batch_size", 1, "past", VOCAB]), FLOAT);
  if (isMerged) past = graph.op("Mul", [past, cast(graph.input("use_cache_branch", BOOL, [1]), FLOAT)]);
  const all = graph.op("Concat", [past, graph.op("Unsqueeze", [rowsOf(EVERY), [1]])], { axis: 2 }, "all");
  graph.output("present.0.key", cacheType, ["batch_size", 1, "all", VOCAB], cast(all, cacheType));
  const logits = graph.op("Add", [rowsOf(LATEST), graph.op("ReduceSum", [all, [2]], { keepdims: 0 })], {}, "sum");
  graph.output("logits", logitType, ["batch_size", "new", VOCAB], cast(logits, logitType));
  return graph.toBytes(17);
}

/** Writes it as transformers.js loads it. */
export function writeTinyModel(folder, options) {
  const shape = { num_hidden_layers: 1, num_attention_heads: 1, num_key_value_heads: 1, hidden_size: VOCAB };
  mkdirSync(join(folder, "onnx"), { recursive: true });
  writeFileSync(join(folder, "config.json"), JSON.stringify({ model_type: "llama", vocab_size: VOCAB, ...shape }));
  writeFileSync(join(folder, "generation_config.json"), "{}");
  writeFileSync(join(folder, "onnx/model.onnx"), tinyModel(options));
}

/** With a tokenizer, whose tokens are the words `w0`, `w1` and so on. */
export function writeTinyChatModel(folder) {
  const vocab = Object.fromEntries(Array.from({ length: VOCAB }, (_, id) => [`w${id}`, id]));
  const tokenizer = {
    model: { type: "WordPiece", vocab, unk_token: "w0", continuing_subword_prefix: "##" },
    added_tokens: [],
    normalizer: null,
    pre_tokenizer: { type: "Whitespace" },
    post_processor: null,
    decoder: { type: "WordPiece", prefix: "##" },
  };
  const chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}";
  writeTinyModel(folder);
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(tokenizer));
  writeFileSync(join(folder, "tokenizer_config.json"), JSON.stringify({ chat_template, pad_token: "w0" }));
}
