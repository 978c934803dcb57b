// A decoder in ONNX, small enough to follow by hand. It has a cache, and its logits at a position are
// that token's row of one table plus the sum of a second table's rows over the whole history.

export const VOCAB = 1001;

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

const varint = (value) => (value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))]);

/** A protobuf message, from its field numbers to numbers, strings, bytes or lists of those. */
function message(fields) {
  const encode = (field, value) => {
    if (typeof value === "number") return [Buffer.from([...varint(field * 8), ...varint(value)])];
    return [Buffer.from([...varint(field * 8 + 2), ...varint(Buffer.byteLength(value))]), Buffer.from(value)];
  };
  return Buffer.concat(
    Object.entries(fields).flatMap(([field, values]) => [values].flat().flatMap((value) => encode(field, value))),
  );
}

const [FLOAT, INT64] = [1, 7];
const constant = (name, dims, type, values) => message({ 1: dims, 2: type, 8: name, 9: Buffer.from(values.buffer) });
const integer = (name, value) => message({ 1: name, 3: value, 20: 2 });
const node = (operator, inputs, output, ...attributes) => message({ 1: inputs, 2: output, 4: operator, 5: attributes });

function port(name, type, shape) {
  const dims = shape.map((size) => message(typeof size === "number" ? { 1: size } : { 2: size }));
  return message({ 1: name, 2: message({ 1: message({ 1: type, 2: message({ 1: dims }) }) }) });
}

export function tinyModel() {
  const graph = message({
    1: [
      node("Gather", ["latest", "input_ids"], "own"),
      node("Gather", ["every", "input_ids"], "rows"),
      node("Unsqueeze", ["rows", "one"], "new"),
      node("Concat", ["past_key_values.0.key", "new"], "present.0.key", integer("axis", 2)),
      node("ReduceSum", ["present.0.key", "two"], "total", integer("keepdims", 0)),
      node("Add", ["own", "total"], "logits"),
    ],
    2: "tiny",
    5: [
      constant("latest", [VOCAB, VOCAB], FLOAT, LATEST),
      constant("every", [VOCAB, VOCAB], FLOAT, EVERY),
      constant("one", [1], INT64, BigInt64Array.of(1n)),
      constant("two", [1], INT64, BigInt64Array.of(2n)),
    ],
    11: [port("input_ids", INT64, ["batch", "new"]), port("past_key_values.0.key", FLOAT, ["batch", 1, "past", VOCAB])],
    12: [port("logits", FLOAT, ["batch", "new", VOCAB]), port("present.0.key", FLOAT, ["batch", 1, "all", VOCAB])],
  });
  return message({ 1: 8, 7: graph, 8: message({ 2: 17 }) });
}
