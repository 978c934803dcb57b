// Loads a model, or says in plain words why not.

import { AutoConfig, env, pipeline, type ProgressInfo, type TextGenerationPipeline } from "@huggingface/transformers";
import { attachSampler } from "logit-sampler/transformers";
import type { Choice } from "./messages.js";

const missing: string[] = [];
let unreachableHost: string | undefined;

// The runtime's WebAssembly then comes from this site's bundle, and not from a CDN.
delete env.backends.onnx.wasm?.wasmPaths;

env.fetch = async (address: string | URL, options?: RequestInit): Promise<Response> => {
  const url = new URL(address, location.href);
  const response = await fetch(url, options).catch((error: unknown) => {
    unreachableHost = url.host;
    throw error;
  });
  // A development server answers with its index page for any file that it lacks, and the hub with 401.
  const isPage = response.ok && response.headers.get("content-type")?.startsWith("text/html");
  if (!isPage && ![401, 403, 404].includes(response.status)) return response;
  missing.push(url.pathname);
  return new Response(null, { status: 404 });
};

export async function load(
  { model, dtype }: Choice,
  report: (status: string) => void,
): Promise<TextGenerationPipeline> {
  // A local folder may change, so it is not cached.
  env.allowLocalModels = model.startsWith("/");
  env.allowRemoteModels = env.useBrowserCache = !env.allowLocalModels;
  const fail = (reason: string): never => {
    throw new Error(unreachableHost ? `Could not reach ${unreachableHost}. Check your connection.` : reason);
  };
  await AutoConfig.from_pretrained(model).catch(() => fail(`There is no model at ${model}. Check its name.`));

  // A software adapter is far slower than WebAssembly.
  const adapter = await (navigator as Partial<Navigator>).gpu?.requestAdapter();
  const device = adapter && !adapter.info.isFallbackAdapter ? "webgpu" : "wasm";
  const progress_callback = (info: ProgressInfo): void => {
    if (info.status === "progress_total") report(`Loading ${model} in ${dtype}: ${info.progress.toFixed()}%`);
  };
  const generator = await pipeline("text-generation", model, { device, dtype: dtype as "q4", progress_callback }).catch(
    (error: unknown) => {
      const weights = missing.find((path) => path.endsWith(".onnx"))?.replace(/.*(?=onnx\/)/, "");
      if (weights) return fail(`${model} has no ${dtype} weights (${weights}). Choose other weights.`);
      return fail(`${model} could not be loaded in ${dtype}: ${String(error)}`);
    },
  );
  if (!generator.tokenizer?.chat_template) fail(`${model} is no chat model: it has no tokenizer with a chat template.`);
  // The one line that brings in this sampler.
  return attachSampler(generator);
}
