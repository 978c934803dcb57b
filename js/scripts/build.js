// Builds dist/: the TypeScript, and each entry's core as a script. Cargo needs the wasm32-unknown-unknown target.

import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build, minifySync } from "vite";

const TARGET = "wasm32-unknown-unknown";
const FOR_SIZE = { profile: "release", flags: "", optimise: ["-Oz"] };
const FOR_SPEED = { profile: "fast", flags: "-Ctarget-feature=+simd128", optimise: ["-O3", "--enable-simd"] };

process.chdir(join(import.meta.dirname, ".."));
const run = ([program, ...args], env) =>
  execFileSync(program, args, { stdio: ["ignore", 2, 2], env: { ...process.env, ...env } });
const filesIn = (folder, ending) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));

function compileCore(entry, { profile, flags, optimise }) {
  const choices = ["--profile", profile, "--no-default-features", "--features", entry, "--target", TARGET];
  run(["cargo", "build", "--locked", ...choices, "--manifest-path", "core/Cargo.toml", "--target-dir", "core/target"], {
    CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS: flags,
  });
  const [built, optimised] = [`core/target/${TARGET}/${profile}/logit_sampler_core.wasm`, `core/target/${entry}.wasm`];
  const features = ["bulk-memory", "sign-ext", "nontrapping-float-to-int"].map((name) => `--enable-${name}`);
  run(["node", "node_modules/binaryen/bin/wasm-opt", ...optimise, ...features, built, "-o", optimised]);
  return readFileSync(optimised);
}

async function writeScript(entry, wasm) {
  const lib = { entry: "scripts/unpack.js", formats: ["es"], fileName: "wasm" };
  await build({
    logLevel: "warn",
    define: { "import.meta.env.PACKED_WASM": JSON.stringify(gzipSync(wasm, { level: 9 }).toString("base64")) },
    build: { emptyOutDir: false, outDir: `dist/${entry}`, lib },
  });
}

rmSync("dist", { recursive: true, force: true });
run(["node", "node_modules/typescript/bin/tsc", "--emitDeclarationOnly"]);
run(["node", "node_modules/typescript/bin/tsc", "--declaration", "false", "--removeComments"]);
for (const script of filesIn("dist", ".js")) {
  writeFileSync(script, minifySync(script, readFileSync(script, "utf8"), { mangle: { toplevel: false } }).code);
}
await writeScript("gpu", compileCore("gpu", FOR_SIZE));
await writeScript("cpu", compileCore("cpu", FOR_SPEED));
await writeScript("settings", compileCore("settings", FOR_SIZE));
for (const licence of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(`../${licence}`, `dist/${licence}`);
