import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { MODELS } from "./hub.js";

/** What flite makes of the text, at 16 kHz. */
export function speech(text) {
  const path = join(MODELS, "speech.wav");
  mkdirSync(MODELS, { recursive: true });
  execFileSync("flite", ["-voice", "rms", "-t", text, "-o", path]);
  const samples = new Int16Array(new Uint8Array(readFileSync(path).subarray(44)).buffer);
  return Float32Array.from(samples, (sample) => sample / 2 ** 15);
}
