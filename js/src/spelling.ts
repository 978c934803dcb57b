// The core speaks in snake case, and JavaScript in camel case.

import { SamplerError } from "./errors.js";

export const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** What is in quotes came from the caller, and stays. */
export const camelCase = (text: string): string =>
  text.replace(/"[^"]*"|_([a-z])/g, (found, letter?: string) => letter?.toUpperCase() ?? found);

/** An object as the core's settings reader takes it. */
export function toJson(settings: object): string {
  return JSON.stringify(settings, (_key, value: unknown) => {
    // JSON would lose or garble these.
    if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
    return ArrayBuffer.isView(value) || value instanceof Map ? Array.from(value as Iterable<unknown>) : value;
  });
}

export function asSetting(key: string, value: unknown): [string, unknown] {
  const isOrder = key === "order" && Array.isArray(value);
  return [snakeCase(key), isOrder ? value.map((stage) => snakeCase(String(stage))) : value];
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
