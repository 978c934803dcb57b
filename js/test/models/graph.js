// Writes ONNX. The field numbers are those of onnx.proto.

export const [FLOAT, INT64, BOOL, FLOAT16] = [1, 7, 9, 10];

function varint(value) {
  const rest = BigInt.asUintN(64, BigInt(value));
  return rest < 128n ? [Number(rest)] : [Number(rest % 128n) + 128, ...varint(rest / 128n)];
}

/** A protobuf message, from its field numbers to numbers, strings, bytes or lists of those. */
function message(fields) {
  const encode = (field, value) => {
    if (typeof value === "number") return [Buffer.from([...varint(field * 8), ...varint(value)])];
    const bytes = typeof value === "string" ? Buffer.from(value) : value;
    return [Buffer.from([...varint(field * 8 + 2), ...varint(bytes.length)]), bytes];
  };
  return Buffer.concat(
    Object.entries(fields).flatMap(([field, values]) => [values].flat().flatMap((value) => encode(field, value))),
  );
}

const attribute = ([name, value]) =>
  message(Array.isArray(value) ? { 1: name, 8: value, 20: 7 } : { 1: name, 3: value, 20: 2 });

function port(name, type, shape) {
  const dims = shape.map((size) => message(typeof size === "number" ? { 1: size } : { 2: size }));
  return message({ 1: name, 2: message({ 1: message({ 1: type, 2: message({ 1: dims }) }) }) });
}

/** Each method gives the name of the value that it adds. */
export class Graph {
  /** Each node has the name of its output. They are short, since the runtime takes only 8 KB of them as an option. */
  nodeNames = [];
  #nodes = [];
  #constants = [];
  #inputs = [];
  #outputs = [];

  input(name, type, shape) {
    this.#inputs.push(port(name, type, shape));
    return name;
  }

  output(name, type, shape, value) {
    this.#outputs.push(port(name, type, shape));
    return this.op("Identity", [value], {}, name);
  }

  floats(values, shape = []) {
    return this.#constant(FLOAT, shape, values instanceof Float32Array ? values : Float32Array.from(values));
  }

  /** A number or a list. */
  integers(values) {
    return this.#constant(
      INT64,
      Array.isArray(values) ? [values.length] : [],
      BigInt64Array.from([values].flat(), BigInt),
    );
  }

  /** Inputs that are not names are integer constants. */
  op(operator, inputs, attributes = {}, name = this.#nodes.length.toString(36)) {
    const names = inputs.map((input) => (typeof input === "string" ? input : this.integers(input)));
    this.#nodes.push(
      message({ 1: names, 2: name, 3: name, 4: operator, 5: Object.entries(attributes).map(attribute) }),
    );
    this.nodeNames.push(name);
    return name;
  }

  toBytes(opset = 23) {
    const graph = message({ 1: this.#nodes, 2: "model", 5: this.#constants, 11: this.#inputs, 12: this.#outputs });
    return message({ 1: 10, 7: graph, 8: message({ 2: opset }) });
  }

  #constant(type, shape, values) {
    const name = `constant${this.#constants.length}`;
    this.#constants.push(message({ 1: shape, 2: type, 8: name, 9: Buffer.from(values.buffer) }));
    return name;
  }
}
