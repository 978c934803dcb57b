// Puts a batch's requests as the core reads them. What a request means is for the core to say.

import { Breakers } from "./breakers.js";
import type { Core, Reply } from "./core.js";
import { invalid, isPlain, SamplerError, whole } from "./errors.js";
import { type Pool, Search, Sequence } from "./pooled.js";
import type { Request } from "./request.js";
import { asSetting, asWritten } from "./spelling.js";
import type { IdsInBuffer, Mask } from "./types.js";
import { warnOnce } from "./warnings.js";
import { isWords, Words } from "./words.js";

const isInBuffer = (value: unknown): value is IdsInBuffer => typeof value === "object" && "first" in (value ?? {});

/** For the core to seed the requests that have no seed. */
export const entropy = (): number => Math.floor(Math.random() * 2 ** 53);

export class Packer {
  readonly words = new Words();
  /** `Requests`, in the crate's src/bridge/requests.rs. */
  readonly packed: object;
  pool: Pool | undefined;
  readonly #core: Core;
  readonly #requests: readonly Request[];
  /** A line for each request. */
  #settings = "";

  constructor(core: Core, requests: readonly Request[]) {
    if (!Array.isArray(requests)) throw invalid("requests", requests, "an array");
    this.#core = core;
    this.#requests = requests;
    const extras = [...(requests as Request[])].map((request: Request, index) => {
      try {
        return this.#add(request);
      } catch (error) {
        if (!(error instanceof SamplerError)) throw error;
        const about = { field: error.field, request: index };
        throw new SamplerError("InvalidRequest", `request ${index}: ${error.message}`, about);
      }
    });
    this.packed = { extras, entropy: entropy(), pool: this.pool?.id };
  }

  /** Makes a call that holds `packed`. */
  send<T>(call: object): Reply<T> {
    return this.explaining(() => this.#core.call<T>(call, this.words, this.#settings));
  }

  /** An error about one of its requests names the field as the caller wrote it. */
  explaining<T>(call: () => T): T {
    try {
      return call();
    } catch (error) {
      if (!(error instanceof SamplerError) || error.request === undefined) throw error;
      throw asWritten(error, this.#requests[error.request] ?? {});
    }
  }

  /** Adds the request's settings, and gives what no request file could hold. */
  #add(request: Request): object {
    if (!isPlain(request)) throw new SamplerError("InvalidRequest", invalid("it", request, "an object").message);
    const extras: Record<string, unknown> = {};
    const settings: string[] = [];
    for (const key of Object.keys(request)) {
      const value = (request as Record<string, unknown>)[key];
      if (value === undefined || value === null) continue;
      if (typeof value === "function") {
        warnOnce(this.#core, `a request's ${key} is a function, and is passed over`);
      } else if (key === "slot") {
        extras.slot = whole(key, value);
      } else if (key === "mask") {
        extras.mask = this.#mask(key, value as Mask);
      } else if (key === "draftMasks" || key === "beamMasks") {
        if (!Array.isArray(value)) throw invalid(key, value, "a list of masks");
        extras[key] = value.map((mask: Mask) => this.#mask(key, mask));
      } else if (key === "sequence" || key === "search") {
        extras[key] = this.#handle(key, value);
      } else if (value instanceof Breakers && key === "dryBreakers") {
        if (value.core !== this.#core) throw invalid(key, "another sampler's", "this sampler's");
        extras.breakers = value.id;
      } else if ((key === "prompt" || key === "output") && isWords(value)) {
        extras[key] = this.words.add(key, value);
      } else if ((key === "score" || key === "draftTokens") && isInBuffer(value)) {
        const { first, stride = 1, count } = value;
        extras[key] = [whole(`${key}.first`, first), whole(`${key}.stride`, stride), whole(`${key}.count`, count)];
      } else {
        settings.push(asSetting(key, value));
      }
    }
    this.#settings += `{${settings.join()}}\n`;
    return extras;
  }

  #mask(field: string, mask: Mask): object {
    if (isWords(mask)) return { words: this.words.add(field, mask) };
    if (typeof mask === "object" && "row" in (mask ?? {})) return { row: whole(`${field}.row`, mask.row) };
    throw invalid(field, mask, "a Uint32Array, an Int32Array or { row }");
  }

  #handle(field: "sequence" | "search", value: unknown): unknown {
    const own = value instanceof (field === "search" ? Search : Sequence) ? (value as Sequence<Pool>) : undefined;
    if (own?.pool.core !== this.#core) throw invalid(field, value, `a ${field} of this sampler's`);
    if (own.pool !== (this.pool ??= own.pool)) throw invalid(field, "of a second pool", "of the batch's one pool");
    return own.handle;
  }
}
