// `PreTrainedModel.generate`, on this sampler.

import { type Backend, lastPositions } from "./backend.js";
import { search } from "./beams.js";
import { Call } from "./call.js";
import { Decoder } from "./decoder.js";
import { draw } from "./draws.js";
import { type GenerateOptions, type Histories, library, type Model, type Streamer, type Tensor } from "./library.js";
import { asIds } from "./run.js";
import { StopText } from "./stop-text.js";

export async function generate(model: Model, options: GenerateOptions): Promise<unknown> {
  const call = new Call(model, options);
  const settings = await call.check();
  const decoder = await Decoder.start(call);
  const { streamer, tokenizer } = options;
  const isSearch = call.beams > 1;
  let keepsCache = !!options.past_key_values;
  let backend: Backend | undefined;
  try {
    const prompts = decoder.histories.flatMap((prompt) =>
      Array.from({ length: call.returnedSequences }, () => [...prompt]),
    );
    const watched = settings.stopStrings().isEmpty ? [] : prompts;
    const stopTexts = watched.map(() => new StopText(settings.stopStrings(), tokenizer, decoder.promptLength));
    streamer?.put(prompts);
    await decoder.repeatRows(isSearch ? call.beams : call.returnedSequences);
    await decoder.forward();

    const request = await call.request(lastPositions(decoder.logits).vocab, asIds(decoder.histories[0] ?? []));
    backend = await openBackend(call, decoder);
    const run = { call, decoder, backend, request };
    const { histories, scores } = isSearch
      ? await search(run)
      : { histories: await draw(run, stopTexts), scores: null };
    if (isSearch && streamer) replay(streamer, histories, decoder.promptLength);
    streamer?.end();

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

/** A search knows its tokens only at its end. */
function replay(streamer: Streamer, histories: Histories, promptLength: number): void {
  for (let place = promptLength; place < (histories[0]?.length ?? 0); place++) {
    streamer.put(histories.map((history) => history.slice(place, place + 1)));
  }
}

function asTensor(histories: Histories): Tensor {
  return new library.Tensor("int64", BigInt64Array.from(histories.flat()), [
    histories.length,
    histories[0]?.length ?? 0,
  ]);
}
