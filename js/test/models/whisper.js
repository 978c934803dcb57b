// whisper-tiny as an encoder and a decoder with a cache, from its safetensors.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { FLOAT, INT64 } from "./graph.js";
import { fetchModel } from "./hub.js";
import { Layers } from "./layers.js";

export const WHISPER = "openai/whisper-tiny";

const parameters = (graph, name) => [graph.weight(`${name}.weight`), graph.weight(`${name}.bias`)];
const normed = (graph, x, name) => graph.op("LayerNormalization", [x, ...parameters(graph, name)]);

/** `keyOrValue` is given the means to project a source. It gives the new state, and the weights. */
function attention(graph, x, name, heads, keyOrValue, hidden) {
  const input = normed(graph, x, `${name}_layer_norm`);
  const projection = (part) => (source) => graph.heads(graph.linear(source, `${name}.${part[0]}_proj`), heads);
  const [key, value] = ["key", "value"].map((part) => keyOrValue(projection(part), input, part));
  const [attended, weights] = graph.attend(projection("query")(input), key, value, hidden);
  return [graph.op("Add", [x, graph.linear(attended, `${name}.out_proj`)]), weights];
}

function feedForward(graph, x, name) {
  const middle = graph.op("Gelu", [graph.linear(normed(graph, x, `${name}.final_layer_norm`), `${name}.fc1`)]);
  return graph.op("Add", [x, graph.linear(middle, `${name}.fc2`)]);
}

function encoder(graph, config) {
  let x = graph.input("input_features", FLOAT, ["batch_size", config.num_mel_bins, 3000]);
  for (const stride of [1, 2]) {
    const inputs = [x, ...parameters(graph, `model.encoder.conv${stride}`)];
    x = graph.op("Gelu", [graph.op("Conv", inputs, { pads: [1, 1], strides: [stride] })]);
  }
  x = graph.op("Transpose", [x], { perm: [0, 2, 1] });
  x = graph.op("Add", [x, graph.weight("model.encoder.embed_positions.weight")]);
  for (let layer = 0; layer < config.encoder_layers; layer++) {
    const name = `model.encoder.layers.${layer}`;
    [x] = attention(graph, x, `${name}.self_attn`, config.encoder_attention_heads, (project, input) => project(input));
    x = feedForward(graph, x, name);
  }
  const shape = ["batch_size", 1500, config.d_model];
  graph.output("last_hidden_state", FLOAT, shape, normed(graph, x, "model.encoder.layer_norm"));
}

function decoder(graph, config) {
  const heads = config.decoder_attention_heads;
  const ids = graph.input("input_ids", INT64, ["batch_size", "new"]);
  const encoded = graph.input("encoder_hidden_states", FLOAT, ["batch_size", 1500, config.d_model]);
  // All of it at the first step, and none after that.
  const audioCached = graph.op("Unsqueeze", [graph.size("past_key_values.0.encoder.key", 2), [0]]);
  const audio = graph.op("Slice", [encoded, audioCached, [1500], [1]]);
  const past = graph.size("past_key_values.0.decoder.key", 2);
  const total = graph.op("Add", [past, graph.size(ids, 1)]);

  const embedding = graph.weight("model.decoder.embed_tokens.weight");
  const positions = [graph.weight("model.decoder.embed_positions.weight"), graph.op("Range", [past, total, 1])];
  let x = graph.op("Add", [graph.op("Gather", [embedding, ids]), graph.op("Gather", positions)]);
  for (let layer = 0; layer < config.decoder_layers; layer++) {
    const name = `model.decoder.layers.${layer}`;
    const own = (project, input, part) => graph.cached(`${layer}.decoder.${part}`, project(input), heads);
    const heard = (project, _, part) => graph.cached(`${layer}.encoder.${part}`, project(audio), heads);
    [x] = attention(graph, x, `${name}.self_attn`, heads, own, graph.isLater(past, total));
    const [next, weights] = attention(graph, x, `${name}.encoder_attn`, heads, heard);
    graph.output(`cross_attentions.${layer}`, FLOAT, ["batch_size", heads, "new", 1500], weights);
    x = feedForward(graph, next, name);
  }
  const logits = graph.project(normed(graph, x, "model.decoder.layer_norm"), embedding);
  graph.output("logits", FLOAT, ["batch_size", "new", config.vocab_size], logits);
}

/** Gives the names of the nodes of both graphs. */
export async function buildWhisper() {
  const { config, folder, weight } = await fetchModel(WHISPER, ["preprocessor_config.json"]);
  return Object.entries({ encoder_model: encoder, decoder_model_merged: decoder }).flatMap(([file, addNodes]) => {
    const graph = new Layers(weight);
    addNodes(graph, config);
    writeFileSync(join(folder, `${file}.onnx`), graph.toBytes());
    return graph.nodeNames;
  });
}
