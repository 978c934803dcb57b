import type { Core, Reply } from "../core.js";
import { invalid, isPlain } from "../errors.js";
import { entropy, Packer } from "../packer.js";
import type { Pool } from "../pooled.js";
import type { Request } from "../request.js";
import type { Plan, Upload } from "./runner.js";

/**
 * Requests that stay from step to step, for `sample` and `encode` to take in place of an array. They are checked,
 * planned and uploaded once, and again after a change. Any other step uploads only its uniforms.
 */
export class Roster {
  /** @internal */
  readonly core: Core;
  /** @internal */
  upload: Upload | undefined;
  /** @internal */
  pool: Pool | undefined;
  readonly #id: number;
  readonly #requests: Request[] = [];
  /** What the core has: the call that sent the requests, and their vocabulary. */
  #sent: { packer: Packer; vocab: number } | undefined;
  #advances = 0;
  #uniforms: [index: number, uniform: number][] = [];

  /** @internal */
  constructor(core: Core, requests: readonly Request[]) {
    if (!Array.isArray(requests)) throw invalid("requests", requests, "an array");
    this.core = core;
    this.#id = core.newId();
    for (const request of requests as Request[]) this.push(request);
  }

  /** Its own copies, in the order of their samples. To change one, or a list that it holds, call `set`. */
  get requests(): readonly Readonly<Request>[] {
    return this.#requests;
  }

  push(request: Request): void {
    this.#requests.push(copyOf(request));
    this.#sent = undefined;
  }

  set(index: number, request: Request): void {
    this.#at(index);
    this.#requests[index] = copyOf(request);
    this.#sent = undefined;
  }

  /** The later requests move up. */
  remove(index: number): void {
    this.#at(index);
    this.#requests.splice(index, 1);
    this.#sent = undefined;
  }

  /** Adds one to each request's `step`, and keeps the plan. A request whose sequence counts its steps needs none. */
  advance(): void {
    for (const request of this.#requests) {
      const countsSteps = request.autoStep ?? (request.step == null && !request.fixedStep);
      if (countsSteps && request.sequence) continue;
      const step = request.step ?? 0;
      request.autoStep = countsSteps;
      request.step = typeof step === "bigint" ? step + 1n : step + 1;
    }
    this.#advances++;
  }

  /** Gives a request its next `uniform`. If it had one before, this keeps the plan. */
  setUniform(index: number, uniform: number): void {
    const request = this.#at(index);
    if (!(typeof uniform === "number" && uniform >= 0 && uniform < 1))
      throw invalid("uniform", uniform, "at least 0 and below 1");
    if (request.uniform == null) this.#sent = undefined;
    request.uniform = uniform;
    this.#uniforms.push([index, uniform]);
  }

  /** Frees its plan. A later step would make another. */
  destroy(): void {
    this.core.forget(this.#id);
    this.upload?.release();
    this.#sent = this.upload = undefined;
  }

  /** @internal */
  plan(inputs: object, vocab: number, decoder: number | null): Reply<Plan> {
    if (this.#sent?.vocab !== vocab) {
      const packer = new Packer(this.core, this.#requests);
      packer.send({ enroll: [this.#id, packer.packed, vocab] });
      [this.#sent, this.pool, this.#advances, this.#uniforms] = [{ packer, vocab }, packer.pool, 0, []];
    }
    const hasUpload = this.upload?.isUsable ?? false;
    const news = { advances: this.#advances, uniforms: this.#uniforms, entropy: entropy(), hasUpload };
    [this.#advances, this.#uniforms] = [0, []];
    return this.#sent.packer.explaining(() => this.core.call<Plan>({ step: [this.#id, news, inputs, decoder] }));
  }

  #at(index: number): Request {
    const request = Number.isInteger(index) ? this.#requests[index] : undefined;
    if (!request) throw invalid("index", index, `below ${this.#requests.length}`);
    return request;
  }
}

function copyOf(request: Request): Request {
  if (!isPlain(request)) throw invalid("a request", request, "an object");
  return { ...request };
}
