/** Runs cases one after another in a worker, on a device of its own. */
export class Runner {
  #worker = null;

  /** Resolves to the case's outcome, whose `failure` is null if it passed. */
  async run(name) {
    const worker = (this.#worker ??= new Worker(new URL("check-worker.js", import.meta.url), { type: "module" }));
    const start = performance.now();
    const failure = await new Promise((resolve) => {
      worker.onmessage = ({ data }) => resolve(data);
      // A panic settles no promise in the worker, and is only heard of here.
      worker.onerror = ({ message }) => resolve(message ?? "the worker did not load");
      worker.postMessage(name);
    });
    // A failure may have been a panic or a lost device, which should not fail the next case too.
    if (failure !== null) this.close();
    return { name, failure, seconds: (performance.now() - start) / 1000 };
  }

  close() {
    this.#worker?.terminate();
    this.#worker = null;
  }
}
