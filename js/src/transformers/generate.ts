// `PreTrainedModel.generate`, on this sampler.

import { type Backend, lastPositions } from "./backend.js";
import { search } from "./beams.js";
import { Call } from "./call.js";
import { Decoder } from "./decoder.js";
import { draw } from "./draws.js";
import { type GenerateOptions, type Histories, library, type Model, type Tensor } from "./library.js";
import { asIds } from "./run.js";
import { readSettings, requestOf } from "./settings.js";
import { StopText } from "./stop-text.js";

export async function generate(model: Model, options: GenerateOptions): Promise<unknown> {
  const call = new Call(model, options);
  const settings = await readSettings(call);
  const decoder = await Decoder.start(call);
  const isSearch = call.beams > 1;
  let keepsCache = !!options.past_key_values;
  let backend: Backend | undefined;
  try {
    if (!isSearch) await decoder.repeatRows(call.returnedSequences, "num_return_sequences");
    const watched = settings.stopStrings().isEmpty ? [] : decoder.histories;
    const stopTexts = watched.map(() => new StopText(settings.stopStrings(), options.tokenizer, decoder.promptLength));
    options.streamer?.put(structuredClone(decoder.histories));
    await decoder.repeatRows(call.beams, "num_beams");
    await decoder.forward();

    const { vocab } = lastPositions(decoder.logits);
    const request = await requestOf(call, vocab, asIds(decoder.histories[0] ?? []));
    backend = await openBackend(call, decoder);
    const run = { call, decoder, backend, request, padding: call.padding(vocab) };
    const { histories, scores } = isSearch
      ? await search(run)
      : { histories: await draw(run, stopTexts), scores: null };
    options.streamer?.end();

    const sequences = asTensor(histories);
    if (!call.config.return_dict_in_generate) return sequences;
    // A search's cache is that of its last live beams, and not of what it returns.
    if (scores)
      return { sequences, sequences_scores: new library.Tensor("float32", scores, [scores.length]), ...decoder.extras };
    keepsCache = true;
    return { sequences, past_key_values: decoder.cache, ...decoder.extras };
  } finally {
    backend?.close();
    decoder.close(keepsCache);
  }
}

/** A caller's processors need the logits on the host. */
async function openBackend(call: Call, decoder: Decoder): Promise<Backend> {
  if (decoder.runsOnGpu && call.processors.length === 0) return (await import("./on-gpu.js")).OnGpu.open(call.model);
  return (await import("./on-cpu.js")).OnCpu.open();
}

function asTensor(histories: Histories): Tensor {
  return new library.Tensor("int64", BigInt64Array.from(histories.flat()), [
    histories.length,
    histories[0]?.length ?? 0,
  ]);
}
