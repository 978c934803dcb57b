// The package as `npm pack` makes it, installed in a fresh Vite project, and headless Chromium on SwiftShader.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { build, createServer, preview } from "vite";
import { tinyModel } from "./tiny-model.js";

export const PACKAGE = join(import.meta.dirname, "..");

export function run(cwd, [program, ...args], input = "") {
  return execFileSync(program, args, { cwd, input, encoding: "utf8", stdio: ["pipe", "pipe", "inherit"] });
}

export async function openProject() {
  const root = mkdtempSync(join(tmpdir(), "logit-sampler-"));
  const [packed] = JSON.parse(run(PACKAGE, ["npm", "pack", "--json", "--ignore-scripts", "--pack-destination", root]));
  writeFileSync(join(root, "package.json"), '{ "private": true, "type": "module" }');
  run(root, ["npm", "install", "--silent", "--no-audit", `./${packed.filename}`]);
  symlinkSync(join(PACKAGE, "node_modules/onnxruntime-web"), join(root, "node_modules/onnxruntime-web"));
  cpSync(join(PACKAGE, "test/page"), root, { recursive: true });
  cpSync(join(PACKAGE, "example"), join(root, "example"), {
    recursive: true,
    filter: (path) => !path.endsWith(".json"),
  });
  const readme = /```js\n(.*?)```/s.exec(readFileSync(join(PACKAGE, "README.md"), "utf8"))[1];
  writeFileSync(join(root, "readme.js"), readme);
  writeFileSync(join(root, "readme.html"), '<script type="module" src="./readme.js"></script>');

  // The data of GPT-2's eight rows follows a header of 128 bytes.
  mkdirSync(join(root, "public"));
  writeFileSync(join(root, "public/gpt2.f32"), readFileSync(join(PACKAGE, "../data/gpt2.npy")).subarray(128));
  writeFileSync(join(root, "public/tiny.onnx"), tinyModel());

  const config = { root, logLevel: "error", configFile: false, worker: { format: "es" } };
  const pages = ["index.html", "example/index.html"].map((page) => join(root, page));
  await build({ ...config, build: { rolldownOptions: { input: pages } } });
  const address = { host: "127.0.0.1", port: 0 };
  const built = await preview({ ...config, preview: address });
  const development = await (
    await createServer({ ...config, server: address, optimizeDeps: { entries: ["readme.html"] } })
  ).listen();
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? run(root, ["sh", "-c", "command -v chromium"]).trim(),
    args: ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"],
  });
  const page = await browser.newPage();
  await page.goto(built.resolvedUrls.local[0]);

  return {
    root,
    packed,
    readme,
    browser,
    urls: { built: built.resolvedUrls.local[0], development: development.resolvedUrls.local[0] },
    /** Calls one of the functions of `page/scenarios.js`. */
    scenario: (name, ...args) => page.evaluate(([name, args]) => globalThis.scenarios[name](...args), [name, args]),
    async close() {
      await Promise.all([browser, built, development].map((part) => part.close()));
      rmSync(root, { recursive: true });
    },
  };
}
