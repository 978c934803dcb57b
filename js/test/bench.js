import { openProject } from "./project.js";

const project = await openProject();
try {
  const { adapter, rows } = await project.scenario("timings");
  console.log(`${adapter}. Medians for one row of GPT-2's logits, from the call to the token.`);
  console.table(rows);
} finally {
  await project.close();
}
