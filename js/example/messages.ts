// What the page and its worker tell each other.

import type { Step } from "logit-sampler/transformers";

export interface Choice {
  model: string;
  dtype: string;
}

export interface Question {
  choice: Choice;
  messages: { role: string; content: string }[];
  settings: Record<string, number>;
}

/** A token's probability under the model, and under the settings. Those may have dropped it. */
export interface Alternative {
  text: string;
  isDrawn: boolean;
  before: number;
  after: number | "dropped";
}

export interface Token extends Omit<Step, "resample"> {
  /** What it adds to the reply, which is nothing for the start of a character. */
  text: string;
  kept: number;
  alternatives: Alternative[];
}

export type Ending = "done" | "limit" | "stopped";

export type ToWorker = Question | "stop";

export type FromWorker = { status: string } | { token: Token } | { ending: Ending } | { error: string };
