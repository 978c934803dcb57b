// The core speaks in snake case, and JavaScript in camel case.

import { SamplerError } from "./errors.js";

const snakeCases = new Map<string, string>();

/** A step has the keys of the step before, and looking one up takes a tenth of the time of spelling it. */
export function snakeCase(name: string): string {
  let spelled = snakeCases.get(name);
  if (spelled === undefined) {
    spelled = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (snakeCases.size < 256) snakeCases.set(name, spelled);
  }
  return spelled;
}

/** What is in quotes came from the caller, and stays. */
export const camelCase = (text: string): string =>
  text.replace(/"[^"]*"|_([a-z])/g, (found, letter?: string) => letter?.toUpperCase() ?? found);

/** JSON would lose or garble these. */
function plain(_key: string, value: unknown): unknown {
  if (typeof value === "function") return "a function";
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  return ArrayBuffer.isView(value) || value instanceof Map ? Array.from(value as Iterable<unknown>) : value;
}

/** A value as the core's settings reader takes it. */
export function toJson(value: unknown): string {
  return typeof value === "boolean" || Number.isFinite(value)
    ? String(value)
    : (JSON.stringify(value, plain) ?? "null");
}

/** A request's field, as a member of a JSON object. */
export function asSetting(key: string, value: unknown): string {
  const isOrder = key === "order" && Array.isArray(value);
  return `${JSON.stringify(snakeCase(key))}:${toJson(isOrder ? value.map((stage) => snakeCase(String(stage))) : value)}`;
}

/** The core's error about a request, with that request's keys and stages as the caller spelled them. */
export function asWritten(error: SamplerError, request: { order?: unknown }): SamplerError {
  let { message, field } = error;
  const stages = Array.isArray(request.order) ? request.order.map(String) : [];
  for (const written of [...Object.keys(request), ...stages]) {
    const sent = snakeCase(written);
    if (field === sent || field === camelCase(sent))
      [message, field] = [message.replace(field, () => written), written];
    if (message.includes(`a key is "${sent}"`)) field = written;
    message = message.replace(`"${sent}"`, () => `"${written}"`);
  }
  return new SamplerError(error.code, message, { field, request: error.request });
}
