// Builds dist/: the TypeScript, and the core as a script. Cargo needs the wasm32-unknown-unknown target.

import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { minifySync } from "vite";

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
const optimised = "core/target/optimised.wasm";
const features = ["bulk-memory", "sign-ext", "nontrapping-float-to-int"].map((name) => `--enable-${name}`);
const built = `core/target/${target}/release/logit_sampler_core.wasm`;
run("node", "node_modules/binaryen/bin/wasm-opt", "-Oz", ...features, built, "-o", optimised);
const wasm = readFileSync(optimised);

// The shaders' comments and indents are an eighth of the download. Each file keeps its length, so that nothing moves.
for (const file of readdirSync("../shaders", { recursive: true }).filter((name) => name.endsWith(".wgsl"))) {
  const source = readFileSync(join("../shaders", file), "latin1");
  const bare = source
    .replace(/ *\/\/ (?!import |unrolled$).*/gm, "")
    .replace(/\n+/g, "\n")
    .replace(/^(?! *(?:if|for|\/\/) ).*/gm, (line) => line.replace(/(?<=\S) ?([,:=*]|->) ?/g, "$1"))
    .replace(/ {4}/g, "\t");
  wasm.write(bare.padEnd(source.length), wasm.indexOf(source, 0, "latin1"), "latin1");
}
for (const name of readdirSync("dist").filter((name) => name.endsWith(".js"))) {
  const script = join("dist", name);
  writeFileSync(script, minifySync(script, readFileSync(script, "utf8"), { mangle: { toplevel: false } }).code);
}
// Imported late, since it takes over uncaught errors and prints its own source with them.
const { zlibAsync } = await import("@gfx/zopfli");
const deflated = Buffer.from(await zlibAsync(wasm, { numiterations: 15 }));
writeFileSync("dist/wasm.js", `export const deflatedWasm = "${deflated.toString("base64")}";\n`);
for (const licence of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(`../${licence}`, `dist/${licence}`);
