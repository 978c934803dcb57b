import { adapterName, findAdapter } from "./adapter.js";
import { showProblem } from "./dom.js";

const label = document.querySelector("#adapter");

try {
  const adapter = await findAdapter();
  label.textContent = `Adapter: ${adapterName(adapter)}`;

  // Imported late, so that a browser without WebGPU fetches no WebAssembly and a missing build is reported.
  const [{ default: loadWasm }, { startExample }, { offerCheck }] = await Promise.all([
    import("./pkg/logit_sampler_web.js"),
    import("./example.js"),
    import("./check.js"),
  ]);
  await loadWasm();
  offerCheck(adapter);
  await startExample();
  document.querySelector("main").hidden = false;
} catch (error) {
  label.hidden = true;
  showProblem(error);
}
