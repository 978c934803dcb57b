// Builds dist/: the TypeScript, and the core as a script. Cargo needs the wasm32-unknown-unknown target.

import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

process.chdir(join(import.meta.dirname, ".."));
const run = (...command) => execFileSync(command[0], command.slice(1), { stdio: ["ignore", 2, 2] });

rmSync("dist", { recursive: true, force: true });
run("node", "node_modules/typescript/bin/tsc", "--emitDeclarationOnly");
run("node", "node_modules/typescript/bin/tsc", "--declaration", "false", "--removeComments");
const target = "wasm32-unknown-unknown";
run(
  "cargo",
  "build",
  "--locked",
  "--release",
  "--target",
  target,
  "--manifest-path",
  "core/Cargo.toml",
  "--target-dir",
  "core/target",
);
const wasm = readFileSync(`core/target/${target}/release/logit_sampler_core.wasm`);

// The shaders' comments are a twentieth of the download. Spaces take their place, so that nothing moves.
for (const file of readdirSync("../shaders", { recursive: true }).filter((name) => name.endsWith(".wgsl"))) {
  const source = readFileSync(join("../shaders", file), "latin1");
  const blanked = source.replace(/\/\/ (?!import |unrolled$).*/gm, (comment) => " ".repeat(comment.length));
  wasm.write(blanked, wasm.indexOf(source, 0, "latin1"), "latin1");
}
// Imported late, since it takes over uncaught errors and prints its own source with them.
const { zlibAsync } = await import("@gfx/zopfli");
const deflated = Buffer.from(await zlibAsync(wasm, { numiterations: 5 }));
writeFileSync("dist/wasm.js", `export const deflatedWasm = "${deflated.toString("base64")}";\n`);
for (const licence of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(`../${licence}`, `dist/${licence}`);
