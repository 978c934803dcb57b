// Models' files from Hugging Face, kept in the user's cache folder.

import { createWriteStream, existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

/** It has a folder for each model's id, as transformers.js expects of `localModelPath`. */
export const MODELS = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "logit-sampler/models");

const COMMON_FILES = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"];

async function download(id, file) {
  const path = join(MODELS, id, file);
  if (existsSync(path)) return;
  const url = `${process.env.HF_ENDPOINT ?? "https://huggingface.co"}/${id}/resolve/main/${file}`;
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  await pipeline(response.body, createWriteStream(`${path}.part`));
  renameSync(`${path}.part`, path);
}

/** Gives the model's config, the folder for its graphs, and its weights by name, in f32. */
export async function fetchModel(id, moreFiles = []) {
  const folder = join(MODELS, id, "onnx");
  mkdirSync(folder, { recursive: true });
  for (const file of [...COMMON_FILES, ...moreFiles, "model.safetensors"]) await download(id, file);

  const file = readFileSync(join(MODELS, id, "model.safetensors"));
  const start = 8 + Number(file.readBigUInt64LE());
  const header = JSON.parse(file.subarray(8, start));
  function weight(name) {
    if (!header[name]) return undefined;
    const {
      dtype,
      shape,
      data_offsets: [from, to],
    } = header[name];
    const { buffer } = new Uint8Array(file.subarray(start + from, start + to));
    const words = {
      F32: () => buffer,
      BF16: () => new Uint32Array(new Uint16Array(buffer)).map((bits) => bits << 16).buffer,
    };
    return { values: new Float32Array(words[dtype]()), shape };
  }
  return { config: JSON.parse(readFileSync(join(MODELS, id, "config.json"))), folder, weight };
}
