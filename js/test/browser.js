// A project's pages, built by Vite, in headless Chromium on SwiftShader.

import { cpSync, createReadStream, existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { build, createServer, preview } from "vite";
import { REAL_ROWS } from "./crate.js";
import { PACKAGE, run } from "./project.js";

const ADDRESS = { host: "127.0.0.1", port: 0 };

/** Serves `models/` as it lies, since a build would copy it, and with a 404 for what a model lacks. */
const modelsIn = (root) => ({
  name: "models",
  configurePreviewServer({ middlewares }) {
    middlewares.use("/models", (request, response) => {
      const path = join(root, "models", new URL(request.url, "http://models").pathname);
      if (!existsSync(path)) return response.writeHead(404).end();
      createReadStream(path).pipe(response.writeHead(200, { "content-length": statSync(path).size }));
    });
  },
});

/** It opens the first of the pages, which are those of `test/page` and `example`. */
export async function openProject(root, pages) {
  cpSync(join(PACKAGE, "test/page"), root, { recursive: true });
  cpSync(join(root, "node_modules/logit-sampler/example"), join(root, "example"), { recursive: true });
  mkdirSync(join(root, "public"), { recursive: true });
  writeFileSync(join(root, "public/gpt2.f32"), REAL_ROWS);
  const config = { root, logLevel: "error", configFile: false, worker: { format: "es" }, plugins: [modelsIn(root)] };
  await build({ ...config, build: { rolldownOptions: { input: pages.map((page) => join(root, page)) } } });
  const built = await preview({ ...config, preview: ADDRESS });
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? run(root, ["sh", "-c", "command -v chromium"]).trim(),
    args: ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"],
  });
  const [url, parts] = [built.resolvedUrls.local[0], [browser, built]];
  const page = await browser.newPage();
  await page.goto(url + pages[0]);

  return {
    browser,
    url,
    page,
    /** Calls one of the first page's `scenarios`. */
    scenario: (name, ...args) => page.evaluate(([name, args]) => globalThis.scenarios[name](...args), [name, args]),
    /** Gives the page's address on a development server. */
    async develop(page) {
      const server = await (
        await createServer({ ...config, server: ADDRESS, optimizeDeps: { entries: [page] } })
      ).listen();
      parts.push(server);
      return server.resolvedUrls.local[0] + page;
    },
    async close() {
      await Promise.all(parts.map((part) => part.close()));
      rmSync(root, { recursive: true });
    },
  };
}
