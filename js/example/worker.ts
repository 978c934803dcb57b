// The worker owns the model, so the page stays live while that loads and runs.

import {
  InterruptableStoppingCriteria,
  type PreTrainedTokenizer,
  type TextGenerationPipeline,
} from "@huggingface/transformers";
import type { Sample, Step } from "logit-sampler/transformers";
import { load } from "./load.js";
import type { Alternative, Ending, FromWorker, Question, ToWorker } from "./messages.js";

const SHOWN = 8;
const AS_IT_IS = { clean_up_tokenization_spaces: false };

const tell = (message: FromWorker): void => postMessage(message);
const interruption = new InterruptableStoppingCriteria();
let generator: TextGenerationPipeline | undefined;

/** The model's likeliest tokens and the drawn one. A sample's logprobs are the model's, unless it asks for the final ones. */
async function alternatives(tokenizer: PreTrainedTokenizer, sample: Sample, step: Step): Promise<Alternative[]> {
  const final = await step.resample?.({ finalLogprobs: true, topLogprobs: 128 });
  const { token: drawn, logprobs, kept, prob } = sample;
  if (drawn === null || !logprobs || !final?.logprobs) return [];
  const after = new Map(final.logprobs.top.map(({ token, logprob }) => [token, Math.exp(logprob)])).set(drawn, prob);
  const listed = logprobs.rank <= SHOWN ? logprobs.top : [...logprobs.top, { token: drawn, logprob: logprobs.logprob }];
  return listed.map(({ token, logprob }) => ({
    text: tokenizer.decode([token], AS_IT_IS),
    isDrawn: token === drawn,
    before: Math.exp(logprob),
    // One that a penalty has put behind 128 others shows as under 1%.
    after: after.get(token) ?? (kept <= after.size ? "dropped" : 0),
  }));
}

async function answer({ choice, messages, settings }: Question): Promise<Ending> {
  interruption.reset();
  generator ??= await load(choice, (status) => tell({ status }));
  tell({ status: "Reading the chat…" });
  const { tokenizer } = generator;
  const tokens: number[] = [];
  let [told, finish]: [string, Sample["finish"]] = ["", null];

  async function on_sample(sample: Sample, _row: number, step: Step): Promise<void> {
    tokens.push(sample.token as number);
    finish = sample.finish;
    // A token may be only the start of a character, which then shows with the token that ends it.
    const whole = tokenizer.decode(tokens, { ...AS_IT_IS, skip_special_tokens: true });
    const text = whole.endsWith("\uFFFD") && !finish ? "" : whole.slice(told.length);
    told += text;
    const { backend, modelMs, samplerMs } = step;
    const listed = await alternatives(tokenizer, sample, step);
    tell({ token: { text, kept: sample.kept, alternatives: listed, backend, modelMs, samplerMs } });
    // WebAssembly never yields by itself, and "stop" has to come in.
    await new Promise((resolve) => setTimeout(resolve));
  }

  const reporting = { top_logprobs: SHOWN, on_sample, stopping_criteria: interruption };
  await generator(messages, { ...settings, do_sample: true, ...reporting });
  return finish === null ? "stopped" : finish === "stop" ? "done" : "limit";
}

addEventListener("message", ({ data }: MessageEvent<ToWorker>) => {
  if (data === "stop") return interruption.interrupt();
  answer(data).then(
    (ending) => tell({ ending }),
    (error: unknown) => tell({ error: error instanceof Error ? error.message : String(error) }),
  );
});
