// The parts that the two real models share. Heads are [batch, heads, positions, 64].

import { FLOAT, Graph } from "./graph.js";

export const HEAD_WIDTH = 64;

export class Layers extends Graph {
  #weight;

  constructor(weight) {
    super();
    this.#weight = weight;
  }

  /** Undefined if the model has none of that name. */
  weight(name) {
    const own = this.#weight(name);
    return own && this.floats(own.values, own.shape);
  }

  /** The runtime transposes the weights as it loads them. */
  project(x, weight) {
    return this.op("MatMul", [x, this.op("Transpose", [weight])]);
  }

  linear(x, name) {
    const [product, bias] = [this.project(x, this.weight(`${name}.weight`)), this.weight(`${name}.bias`)];
    return bias ? this.op("Add", [product, bias]) : product;
  }

  heads(x, count) {
    return this.op("Transpose", [this.op("Reshape", [x, [0, 0, count, HEAD_WIDTH]])], { perm: [0, 2, 1, 3] });
  }

  size(x, axis) {
    return this.op("Gather", [this.op("Shape", [x]), axis]);
  }

  /** Adds to the cache, whose input and output have the names that Optimum gives them. */
  cached(name, added, heads) {
    const shape = (positions) => [
      "batch_size",
      heads,
      `${positions} ${name.replace(/\W|\d|key|value/g, "")}`,
      HEAD_WIDTH,
    ];
    const all = this.op("Concat", [this.input(`past_key_values.${name}`, FLOAT, shape("past")), added], { axis: 2 });
    this.output(`present.${name}`, FLOAT, shape("total"), all);
    return all;
  }

  /** For the positions from `past` to `total`: whether each of those before `total` comes later. */
  isLater(past, total) {
    const own = this.op("Unsqueeze", [this.op("Range", [past, total, 1]), [1]]);
    return this.op("Greater", [this.op("Range", [0, total, 1]), own]);
  }

  /** Gives the heads joined again, and their weights. `hidden` must broadcast to those. */
  attend(query, key, value, hidden) {
    const products = this.op("MatMul", [query, this.op("Transpose", [key], { perm: [0, 1, 3, 2] })]);
    const scores = this.op("Mul", [products, this.floats([HEAD_WIDTH ** -0.5])]);
    const weights = this.op("Softmax", [hidden ? this.op("Where", [hidden, this.floats([-1e9]), scores]) : scores]);
    const mixed = this.op("Transpose", [this.op("MatMul", [weights, value])], { perm: [0, 2, 1, 3] });
    return [this.op("Reshape", [mixed, [0, 0, -1]]), weights];
  }
}
