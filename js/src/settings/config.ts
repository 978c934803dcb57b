import type { Core } from "../core.js";
import { invalid, isPlain, onlyKeys, SamplerError, whole } from "../errors.js";
import { flag } from "../layout.js";
import type { Request } from "../request.js";
import { asSetting, asWritten, camelCase, toJson } from "../spelling.js";
import type { Engine, Ids } from "../types.js";
import { type Span, Words } from "../words.js";
import { idFor, sharedCore, texts, tokenBytes } from "./shared.js";
import { StopStrings } from "./stop-strings.js";

export interface ReadOptions {
  /** Whose file it is. The default is the engine that knows the most of its keys. */
  engine?: Engine;
  /** For a client's body: only the engine's public keys count, and none of them names a row, a history or a search. */
  untrusted?: boolean;
  /** Keys that you act on yourself. They are not used, refused or reported. */
  handling?: readonly string[];
  /** The text or bytes of each token, by id, from which llama.cpp's DRY breakers come. */
  tokens?: readonly (string | Uint8Array)[];
}

/** A key that was neither used nor refused, and is not known to leave sampling alone. */
export interface PassedOver {
  key: string;
  /** The key that was perhaps meant. */
  nearest: string | null;
}

/** The fields that a file could hold too. Add the others to the request that comes back. */
export type Overrides = Omit<
  Request,
  "slot" | "mask" | "draftMasks" | "beamMasks" | "sequence" | "search" | "dryBreakers" | "score" | "draftTokens"
> & { dryBreakers?: readonly Ids[]; score?: Ids; draftTokens?: Ids };

type Described = Pick<Config, "engine" | "warnings" | "passedOver">;

/** Another engine's settings: a `generation_config.json`, or the body of a request to a server. */
export class Config {
  readonly engine: Engine;
  /** What was guessed or passed over, that a person would want to know. */
  readonly warnings: readonly string[];
  readonly passedOver: readonly PassedOver[];
  readonly #core: Core;
  readonly #id: number;

  private constructor(core: Core, text: string, options: ReadOptions) {
    onlyKeys("options", options, ["engine", "untrusted", "handling", "tokens"]);
    const { engine, untrusted = false, handling = [], tokens } = options;
    const words = new Words();
    const how = {
      engine: engine && String(engine),
      untrusted: flag("untrusted", untrusted),
      handling: texts("handling", handling),
      tokens: tokens && addTokens(words, tokens),
    };
    this.#core = core;
    this.#id = idFor(this, core);
    const described = core.call<Described>({ read: [this.#id, how] }, words, text).value;
    this.engine = described.engine;
    this.warnings = described.warnings;
    this.passedOver = described.passedOver;
  }

  /** Reads JSON, or an object, as that engine would. It rejects a key that asks for what no request can do. */
  static async read(file: string | object, options: ReadOptions = {}): Promise<Config> {
    if (typeof file !== "string" && !isPlain(file)) throw invalid("file", file, "JSON text or a plain object");
    return new Config(await sharedCore(), typeof file === "string" ? file : toJson(file), options);
  }

  /**
   * The engine's defaults, then the file, then `overrides`, as a request that is valid for the vocabulary.
   * Give the prompt among those, since some of an engine's lengths and positions count it.
   */
  request(vocab: number, overrides: Overrides = {}): Request<never> {
    if (!isPlain(overrides)) throw invalid("overrides", overrides, "an object");
    const settings = `{${Object.entries(overrides)
      .map((entry) => asSetting(...entry))
      .join()}}`;
    try {
      const { value } = this.#core.call<object>({ request: [this.#id, whole("vocab", vocab)] }, undefined, settings);
      // The core leaves out a default, but this one's differs in JavaScript.
      return { ...(overrides.row === 0 && { row: 0 }), ...Object.fromEntries(Object.entries(value).map(asField)) };
    } catch (error) {
      throw error instanceof SamplerError ? asWritten(error, overrides) : error;
    }
  }

  /** A new matcher for its `stop` or `stop_strings`, which no request can hold. */
  stopStrings(): StopStrings {
    return new StopStrings(this.#core, (id) => ({ stopsOf: [id, this.#id] }));
  }
}

function addTokens(words: Words, tokens: readonly (string | Uint8Array)[]): [bytes: Span, ends: Span] {
  if (!Array.isArray(tokens)) throw invalid("tokens", tokens, "an array");
  const spellings = Array.from(tokens, (token?: string | Uint8Array) => tokenBytes("tokens", token ?? ""));
  let end = 0;
  const ends = Uint32Array.from(spellings, (bytes) => (end += bytes.length));
  return [words.addBytes(spellings), words.add("tokens", ends)];
}

/** From a key and its value as a request file has them. */
function asField([key, value]: [string, unknown]): [string, unknown] {
  const field = camelCase(key);
  switch (field) {
    case "logitBias":
    case "sequenceBias":
      return [field, (value as [unknown, number | "-inf"][]).map(([ids, by]) => [ids, by === "-inf" ? -Infinity : by])];
    case "order":
      return [field, (value as string[]).map(camelCase)];
    case "seed":
    case "step":
      return [field, Number.isSafeInteger(Number(value)) ? Number(value) : BigInt(value as string)];
    case "prompt":
    case "output":
      return [field, Uint32Array.from(value as number[])];
    default:
      return [field, value];
  }
}
