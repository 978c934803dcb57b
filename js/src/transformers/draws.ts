// The loop that draws a token for each row.

import { invalid } from "../errors.js";
import type { Request } from "../request.js";
import type { Sample } from "../types.js";
import { type Histories, random } from "./library.js";
import type { OnCpu } from "./on-cpu.js";
import { sampleProcessed } from "./processors.js";
import { asIds, mustBeSampled, nextLogits, type Run, stepOf } from "./run.js";
import type { StopText } from "./stop-text.js";

type RowRequest = Request & { row: number; output: Uint32Array };

/** `stopTexts` is empty, or has one for each row. */
export async function draw(run: Run, stopTexts: readonly StopText[]): Promise<Histories> {
  const { call, decoder } = run;
  const { histories } = decoder;
  const criteria = call.stoppingCriteria();
  let running = firstRequests(run);
  for (;;) {
    const started = performance.now();
    const samples = await sample(run, running);
    const step = stepOf(run, started);
    const tokens = histories.map(() => run.padding);
    for (const [index, request] of running.entries()) {
      const own = samples[index] as Sample;
      mustBeSampled(own.status, request.row);
      tokens[request.row] = BigInt(own.token as number);
      const resample = async (changes: Request): Promise<Sample> =>
        (await sample(run, [{ ...request, ...changes }]))[0] as Sample;
      await call.config.on_sample?.(own, request.row, { ...step, resample });
      request.output = appended(request.output, own.token as number);
      request.state = own.state ?? undefined;
    }
    decoder.advance(tokens);
    call.options.streamer?.put(tokens.map((token) => [token]));

    const stopped = criteria(histories);
    const hasEnded = ({ row }: RowRequest, index: number): unknown =>
      samples[index]?.finish ?? (stopped[row] || stopTexts[row]?.hasStopped(histories[row] ?? []));
    running = running.filter((request, index) => !hasEnded(request, index));
    if (running.length === 0 || call.isOutOfTime) return histories;
    await nextLogits(run);
  }
}

function firstRequests({ decoder: { histories, logits }, request }: Run): RowRequest[] {
  if (request.guidanceRow !== undefined && logits.dims[0] !== 2 * histories.length)
    throw invalid("guidance_scale", request.guidanceScale, "1 for a model that gives no unconditional logits");
  // From the library's generator, so that its `random.seed` still makes a call repeatable.
  const seed = request.seed ?? (request.temperature === 0 ? undefined : random() * 2 ** 53);
  return histories.map((prompt, row) => ({
    ...request,
    row,
    // A guided model puts the unconditional rows after the others.
    guidanceRow: request.guidanceRow === undefined ? undefined : histories.length + row,
    prompt: asIds(prompt),
    output: new Uint32Array(),
    seed,
    stream: row,
  }));
}

function sample({ call, decoder, backend }: Run, requests: readonly Request[]): Promise<Sample[]> {
  if (call.processors.length === 0) return backend.sample(decoder.logits, requests);
  return sampleProcessed(backend as OnCpu, decoder.logits, requests, call.processors, decoder.histories);
}

function appended(tokens: Uint32Array, token: number): Uint32Array {
  const longer = new Uint32Array(tokens.length + 1);
  longer.set(tokens);
  longer[tokens.length] = token;
  return longer;
}
