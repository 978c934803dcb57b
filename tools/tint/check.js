// Compiles every .wgsl file of a folder with Tint, which unlike naga rejects a barrier in
// non-uniform control flow. Dawn's null back end needs no GPU.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { create } from "webgpu";

const gpu = create(["backend=null"]);
const device = await (await gpu.requestAdapter()).requestDevice();

async function errorsIn(code) {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  const { messages } = await module.getCompilationInfo();
  await device.popErrorScope();
  return messages.map(({ type, lineNum, message }) => `${type}, line ${lineNum}: ${message}`);
}

const nonUniform = `@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) lane: u32) {
  if lane == 0u { workgroupBarrier(); }
}`;
if ((await errorsIn(nonUniform)).length === 0) throw new Error("Tint accepted a non-uniform barrier");

const folder = process.argv[2];
const names = readdirSync(folder).filter((name) => name.endsWith(".wgsl"));
let failed = 0;
for (const name of names) {
  const errors = await errorsIn(readFileSync(join(folder, name), "utf8"));
  if (errors.length > 0) {
    console.error([name, ...errors].join("\n  "));
    failed += 1;
  }
}
console.log(`Tint: ${names.length - failed} passed, ${failed} failed`);
process.exit(failed > 0 || names.length === 0 ? 1 : 0);
