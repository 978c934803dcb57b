// A caller's `logits_processor`. As in the library's own loop, it comes after the edits and the temperature.

import type { Logits } from "../cpu/types.js";
import { invalid } from "../errors.js";
import { EDIT_KEYS } from "../fields.js";
import type { Request } from "../request.js";
import { camelCase } from "../spelling.js";
import type { Sample } from "../types.js";
import { lastPositions } from "./backend.js";
import { download, type Histories, isTensor, library, type Processor, type Tensor } from "./library.js";
import type { OnCpu } from "./on-cpu.js";

/** With `minTokens`, the stop tokens are a ban. */
const NO_EDITS = Object.fromEntries(
  [...EDIT_KEYS.map(camelCase), "allowed", "mask", "stopTokens"].map((key) => [key, undefined]),
);

/** A temperature that comes after a filter, or that moves, has to wait for the draw. */
const scalesFirst = ({ order, temperature, dynatempRange }: Request): boolean =>
  (order?.[0] ?? "temperature") === "temperature" && temperature !== 0 && !dynatempRange;

/** A row without a request reaches the processors as zeros. */
export async function sampleProcessed(
  { sampler }: OnCpu,
  logits: Tensor,
  requests: readonly Request[],
  processors: readonly Processor[],
  histories: Histories,
): Promise<Sample[]> {
  const [data, layout] = [(await download(logits)).data as Logits, lastPositions(logits)];
  const [rows, vocab] = [histories.length, layout.vocab];
  const values = new Float32Array(requests.length * vocab);
  const scaled = requests.map((request) => (scalesFirst(request) ? request : { ...request, temperature: 1 }));
  sampler.sample(data, layout, scaled, { output: { values, of: "scaledLogits" } });
  const edited = new Float32Array(rows * vocab);
  requests.forEach(({ row = 0 }, index) =>
    edited.set(values.subarray(index * vocab, (index + 1) * vocab), row * vocab),
  );

  let processed: unknown = new library.Tensor("float32", edited, [rows, vocab]);
  for (const processor of processors) {
    processed = processor(histories, processed as Tensor);
    if (!isTensor(processed) || processed.type !== "float32" || processed.size !== edited.length)
      throw invalid("logits_processor", "giving something else", `giving a float32 tensor of [${rows}, ${vocab}]`);
  }
  const rest = requests.map((request) => ({
    ...request,
    ...NO_EDITS,
    ...(scalesFirst(request) && { temperature: 1 }),
  }));
  return sampler.sample((processed as Tensor).data as Float32Array, { rows, vocab }, rest).map((sample, index) => {
    const isStopToken = Array.from<unknown>(requests[index]?.stopTokens ?? []).includes(sample.token);
    return isStopToken ? { ...sample, finish: "stop" } : sample;
  });
}
