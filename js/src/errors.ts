export type ErrorCode =
  | "InvalidRequest"
  | "InvalidArgument"
  | "TooLarge"
  | "BufferTooSmall"
  | "MissingUsage"
  | "StaleSequence"
  | "NoFreeSequence"
  | "Syntax"
  | "Unsupported"
  | "OutOfMemory"
  | "BadLogits"
  | "Refused"
  | "NeverRan"
  | "DeviceLost"
  | "Destroyed"
  | (string & {});

/** Why nothing was recorded, or why results did not arrive. A row that cannot be sampled is no error. */
export class SamplerError extends Error {
  override name = "SamplerError";
  readonly code: ErrorCode;
  /** The field or argument that is wrong, and the index of its request. */
  readonly field: string | undefined;
  readonly request: number | undefined;

  constructor(code: ErrorCode, message: string, about: { field?: string; request?: number; cause?: unknown } = {}) {
    super(message, about);
    this.code = code;
    this.field = about.field;
    this.request = about.request;
  }
}

/** Short enough for a line of an error. */
function shown(value: unknown): string {
  if (Array.isArray(value)) return `an array of ${value.length}`;
  if ((typeof value === "object" && value !== null) || typeof value === "function")
    return Object.prototype.toString.call(value);
  return String(value).slice(0, 80);
}

export function invalid(field: string, value: unknown, expected: string): SamplerError {
  return new SamplerError("InvalidArgument", `${field} is ${shown(value)}, but must be ${expected}`, { field });
}

export function whole(field: string, value: unknown, most = 0xffffffff): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= most) return value;
  throw invalid(field, value, `a whole number from 0 to ${most}`);
}

/** A promise, a map or a buffer would pass for an object with no keys. */
export const isPlain = (value: unknown): value is object => Object.prototype.toString.call(value) === "[object Object]";

/** A misspelt key would otherwise leave its default in force. */
export function onlyKeys(name: string, given: unknown, known: readonly string[]): void {
  if (!isPlain(given)) throw invalid(name, given, `an object that may have ${known.join(", ")}`);
  const field = Object.keys(given).find((key) => !known.includes(key));
  if (field === undefined) return;
  const message = `${name} has the key "${shown(field)}", but may only have ${known.join(", ")}`;
  throw new SamplerError("InvalidArgument", message, { field });
}

export function oneOf<Name extends string>(field: string, value: Name, names: readonly Name[]): Name {
  if (names.includes(value)) return value;
  throw invalid(field, value, `one of ${names.join(", ")}`);
}
