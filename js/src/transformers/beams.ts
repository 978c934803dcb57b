// The loop that runs a beam search for each prompt. A search has a row of the batch for each of its beams.

import { SamplerError } from "../errors.js";
import type { Beam, Hypothesis, Sample } from "../types.js";
import type { Histories } from "./library.js";
import type { Move } from "./rows.js";
import { asIds, mustBeSampled, nextLogits, type Run, stepOf } from "./run.js";

type Found = Pick<Hypothesis, "tokens" | "score">;

/** The best outputs of each search in turn, after their prompts and padded to one length. */
export async function search(run: Run): Promise<{ histories: Histories; scores: number[] }> {
  const { call, decoder, backend, request } = run;
  const { beams, returnedSequences } = call;
  const prompts = decoder.histories.filter((_, row) => row % beams === 0).map((prompt) => [...prompt]);
  const pool = backend.startSearches(prompts.map(asIds), beams, decoder.promptLength + (request.maxTokens ?? 0));
  const criteria = call.stoppingCriteria();
  /** The live beams of the searches that were stopped from outside. They compete with the hypotheses. */
  const cutShort: Found[][] = [];

  for (let running = [...prompts.keys()]; ;) {
    const requests = running.map((index) => ({ ...request, row: index * beams, search: pool.searches[index] }));
    const started = performance.now();
    const samples = await backend.sample(decoder.logits, requests);
    const step = stepOf(run, started);
    const steps = running.map((index, nth) => ({ index, firstRow: index * beams, sample: samples[nth] as Sample }));
    for (const { index, sample } of steps) {
      mustBeSampled(sample.status, index);
      await call.config.on_sample?.(sample, index, step);
    }
    follow(run, steps);

    const stopped = criteria(decoder.histories);
    running = [];
    for (const { index, firstRow, sample } of steps.filter(({ sample }) => !sample.finish)) {
      const best = sample.beams.reduce((best, beam) => (beam.score > best.score ? beam : best));
      if (stopped[firstRow + best.index] || call.isOutOfTime) {
        cutShort[index] = sample.beams.map((beam) => endedNow(run, firstRow, beam));
      } else {
        running.push(index);
      }
    }
    if (running.length === 0) break;
    await nextLogits(run);
  }

  const returned = (await pool.read()).flatMap(({ hypotheses }, index) => {
    const found = [...hypotheses, ...(cutShort[index] ?? [])].sort((first, second) => second.score - first.score);
    if (found.length < returnedSequences)
      throw new SamplerError("BadLogits", `search ${index} found ${found.length} of ${returnedSequences} sequences`);
    const withPrompt = ({ tokens, score }: Found) => ({
      history: [...(prompts[index] ?? []), ...tokens.map(BigInt)],
      score,
    });
    return found.slice(0, returnedSequences).map(withPrompt);
  });
  const length = Math.max(...returned.map(({ history }) => history.length));
  const histories = returned.map(({ history }) => Array.from({ length }, (_, place) => history[place] ?? run.padding));
  replay(
    run,
    histories.filter((_, row) => row % returnedSequences === 0),
  );
  return { histories, scores: returned.map(({ score }) => score) };
}

/** A search knows its tokens only at its end. */
function replay({ call, decoder }: Run, histories: Histories): void {
  for (let place = decoder.promptLength; place < (histories[0]?.length ?? 0); place++) {
    call.options.streamer?.put(histories.map((history) => history.slice(place, place + 1)));
  }
}

/** Gives each live beam its parent's history and cache, and then its token. */
function follow({ decoder, backend, padding }: Run, steps: readonly { firstRow: number; sample: Sample }[]): void {
  const { histories } = decoder;
  const tokens = histories.map(() => padding);
  const moves: Move[] = [];
  for (const { firstRow, sample } of steps) {
    for (const { index, parent, token } of sample.beams) {
      tokens[firstRow + index] = BigInt(token);
      if (parent !== index) moves.push([firstRow + parent, firstRow + index]);
    }
  }
  for (const [from, to] of moves) histories[to] = [...(histories[from] ?? [])];
  decoder.advance(tokens);
  // What an encoder gave is the same for all beams of a search.
  const moved = Object.entries(decoder.cache).flatMap(([name, tensor]) => (name.includes("encoder") ? [] : [tensor]));
  backend.moveRows(moved, histories.length, moves);
}

function endedNow({ decoder, request }: Run, firstRow: number, beam: Beam): Found {
  const tokens = decoder.histories[firstRow + beam.index]?.slice(decoder.promptLength).map(Number) ?? [];
  return { tokens, score: beam.score / tokens.length ** (request.lengthPenalty ?? 1) };
}
