import { openProject } from "../browser.js";
import { createProject } from "../project.js";

const root = createProject(["onnxruntime-web"]);
const project = await openProject(root, ["index.html"]);
try {
  const { adapter, rows } = await project.scenario("timings");
  console.log(`${adapter}. Medians for one row of GPT-2's logits, from the call to the token.`);
  console.table(rows);
} finally {
  await project.close();
}
