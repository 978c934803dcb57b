// A decode loop on onnxruntime-web's WebGPU provider. Only each token's 16 bytes come back to the host.

import { fromOnnx, type Request, Sampler } from "logit-sampler";
import { env, InferenceSession, Tensor } from "onnxruntime-web/webgpu";

type Tensors = Record<string, Tensor>;

function integers(values: number[]): Tensor {
  return new Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);
}

/** A cache of no positions for one sequence. Its shape is [batch, heads, positions, width]. */
function emptyCache(session: InferenceSession): Tensors {
  const cache: Tensors = {};
  for (const input of session.inputMetadata) {
    if (!input.isTensor || !input.name.startsWith("past_key_values.")) continue;
    const dims = input.shape.map((size, axis) => (typeof size === "number" ? size : axis === 0 ? 1 : 0));
    // Not every browser has Float16Array, and the runtime takes the bits too.
    cache[input.name] =
      input.type === "float16" ? new Tensor("float16", new Uint16Array(), dims) : new Tensor(input.type, [], dims);
  }
  return cache;
}

/** The model is a decoder as Optimum exports it, with or without a cache. The request must have a stop rule. */
export async function* decode(modelUrl: string, prompt: number[], request: Request): AsyncGenerator<number> {
  const session = await InferenceSession.create(modelUrl, {
    executionProviders: ["webgpu"],
    preferredOutputLocation: "gpu-buffer",
  });
  // The runtime makes the device, and has one only once a session exists.
  const sampler = await Sampler.create(await env.webgpu.device);
  const output: number[] = [];
  let cache = emptyCache(session);
  try {
    for (let cached = 0; ;) {
      const history = [...prompt, ...output];
      const inputs: Tensors = {
        input_ids: integers(history.slice(cached)),
        attention_mask: integers(history.map(() => 1)),
        position_ids: integers([...history.keys()].slice(cached)),
        // A merged decoder holds one graph for the first step and another for the rest.
        use_cache_branch: new Tensor("bool", [cached > 0]),
        ...cache,
      };
      const { logits, ...others } = await session.run(
        Object.fromEntries(Object.entries(inputs).filter(([name]) => session.inputNames.includes(name))),
      );
      if (!logits) throw new Error("the model has no output named logits");
      for (const tensor of Object.values(cache)) tensor.dispose();
      cache = Object.fromEntries(
        Object.entries(others).map(([name, tensor]) => [name.replace("present", "past_key_values"), tensor]),
      );
      cached = session.inputNames.some((name) => name in cache) ? history.length : 0;

      const [sample] = await sampler.sample(...fromOnnx(logits), [{ ...request, prompt, output }]);
      logits.dispose();
      if (sample?.token == null) throw new Error(`the row is ${sample?.status}`);
      output.push(sample.token);
      yield sample.token;
      if (sample.finish) return;
    }
  } finally {
    for (const tensor of Object.values(cache)) tensor.dispose();
    sampler.destroy();
    await session.release();
  }
}
