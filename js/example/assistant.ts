// The page's side of the worker.

import type { Ending, FromWorker, Question, Token } from "./messages.js";

export interface Listener {
  status(text: string): void;
  token(token: Token): void;
}

/** It has one worker for one choice of model. After a failure the next question gets a fresh one. */
export class Assistant {
  stop = (): void => {};
  #worker: Worker | undefined;
  #choice = "";

  ask(question: Question, listener: Listener): Promise<Ending> {
    const choice = JSON.stringify(question.choice);
    if (choice !== this.#choice) this.#dismiss();
    this.#choice = choice;
    const worker = (this.#worker ??= new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));

    return new Promise((resolve, reject) => {
      const fail = (message: string): void => {
        this.#dismiss();
        reject(new Error(message));
      };
      // Until the first token the worker may be too busy to listen.
      this.stop = () => {
        this.#dismiss();
        resolve("stopped");
      };
      worker.onerror = (event) =>
        fail(event.message || "The page's worker could not be loaded. Check your connection.");
      worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
        if ("status" in data) listener.status(data.status);
        if ("ending" in data) resolve(data.ending);
        if ("error" in data) fail(data.error);
        if ("token" in data) {
          this.stop = () => worker.postMessage("stop");
          listener.token(data.token);
        }
      };
      worker.postMessage(question);
    });
  }

  #dismiss(): void {
    if (this.#worker) this.#worker.onmessage = null;
    this.#worker?.terminate();
    this.#worker = undefined;
  }
}
