// SmolLM2 as ONNX with a cache, from its safetensors.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { FLOAT, INT64 } from "./graph.js";
import { fetchModel } from "./hub.js";
import { HEAD_WIDTH, Layers } from "./layers.js";

export const SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** Gives the names of the nodes before the last projection. */
export async function buildSmolLm2() {
  const { config, folder, weight } = await fetchModel(SMOLLM2);
  const { num_attention_heads: heads, num_key_value_heads: sharedHeads, max_position_embeddings: length } = config;
  const graph = new Layers(weight);
  const ids = graph.input("input_ids", INT64, ["batch_size", "new"]);
  const mask = graph.input("attention_mask", INT64, ["batch_size", "total"]);
  const positions = graph.input("position_ids", INT64, ["batch_size", "new"]);

  const pairs = HEAD_WIDTH / 2;
  const angle = (index) => Math.floor(index / pairs) * config.rope_theta ** (-(index % pairs) / pairs);
  const table = (of) => Float32Array.from({ length: length * pairs }, (_, index) => of(angle(index)));
  const [cos, sin] = [Math.cos, Math.sin].map((of) => graph.floats(table(of), [length, pairs]));
  const rotated = (x) => graph.op("RotaryEmbedding", [x, cos, sin, positions]);
  const normed = (x, name) => graph.op("RMSNormalization", [x, graph.weight(`${name}.weight`)]);
  const sharedHeadOf = Array.from({ length: heads }, (_, head) => Math.floor((head * sharedHeads) / heads));
  const forEachHead = (x) => graph.op("Gather", [x, sharedHeadOf], { axis: 1 });

  const total = graph.size(mask, 1);
  const isLater = graph.isLater(graph.op("Sub", [total, graph.size(ids, 1)]), total);
  const hidden = graph.op("Or", [isLater, graph.op("Unsqueeze", [graph.op("Equal", [mask, 0]), [1, 2]])]);

  const embedding = graph.weight("model.embed_tokens.weight");
  let x = graph.op("Gather", [embedding, ids]);
  for (let layer = 0; layer < config.num_hidden_layers; layer++) {
    const name = `model.layers.${layer}`;
    const input = normed(x, `${name}.input_layernorm`);
    const projected = (part, count) => graph.heads(graph.linear(input, `${name}.self_attn.${part}_proj`), count);
    const key = graph.cached(`${layer}.key`, rotated(projected("k", sharedHeads)), sharedHeads);
    const value = graph.cached(`${layer}.value`, projected("v", sharedHeads), sharedHeads);
    const [attended] = graph.attend(rotated(projected("q", heads)), forEachHead(key), forEachHead(value), hidden);
    x = graph.op("Add", [x, graph.linear(attended, `${name}.self_attn.o_proj`)]);

    const middle = normed(x, `${name}.post_attention_layernorm`);
    const [gate, up] = ["gate", "up"].map((part) => graph.linear(middle, `${name}.mlp.${part}_proj`));
    const gated = graph.op("Mul", [graph.op("Mul", [gate, graph.op("Sigmoid", [gate])]), up]);
    x = graph.op("Add", [x, graph.linear(gated, `${name}.mlp.down_proj`)]);
  }
  x = normed(x, "model.norm");
  const body = [...graph.nodeNames];
  graph.output("logits", FLOAT, ["batch_size", "new", config.vocab_size], graph.project(x, embedding));
  writeFileSync(join(folder, "model.onnx"), graph.toBytes());
  return body;
}
