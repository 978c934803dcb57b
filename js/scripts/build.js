// Builds dist/: the TypeScript, and the core as a script. Cargo needs the wasm32-unknown-unknown target.

import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compress } from "lzma1";
import { build, minifySync } from "vite";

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
// LZMA takes a sixth off what gzip would leave.
await build({
  logLevel: "warn",
  define: { "import.meta.env.PACKED_WASM": JSON.stringify(Buffer.from(compress(wasm, 5)).toString("base64")) },
  build: { emptyOutDir: false, lib: { entry: "scripts/unpack.js", formats: ["es"], fileName: "wasm" } },
});
copyFileSync("node_modules/lzma1/LICENSE", "dist/LICENSE-lzma1");
for (const licence of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(`../${licence}`, `dist/${licence}`);
