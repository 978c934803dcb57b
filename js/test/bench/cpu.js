import { openProject } from "../browser.js";
import { REAL_ROWS } from "../crate.js";
import { timeBesideLibrary } from "../page/beside-library.js";
import { createProject } from "../project.js";

console.log(`Node ${process.version}. Medians for a token, on GPT-2's logits.`);
console.table(await timeBesideLibrary(REAL_ROWS));

const project = await openProject(createProject(["@huggingface/transformers"]), ["transformers.html"]);
try {
  console.log(`Chromium ${project.browser.version()}.`);
  console.table(await project.scenario("timings"));
} finally {
  await project.close();
}
