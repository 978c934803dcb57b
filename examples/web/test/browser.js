// Headless Chromium with WebGPU on SwiftShader, and the page on a free port.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { serve } from "../serve.js";

function findChromium() {
  const candidates = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
  const found = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!found) throw new Error("no chromium on PATH: install it, or set CHROMIUM to a browser's path");
  return found;
}

export async function launch() {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"],
  });
  const { server, url } = await serve(0);
  return {
    /** Opens the page for one test. `prelude` is a function to run first, in the page and in its worker. */
    async open(test, { query = "", prelude } = {}) {
      const context = await browser.newContext();
      test.after(() => context.close());
      context.setDefaultTimeout(120_000);
      if (prelude) {
        await context.route(/\/(main|check-worker)\.js$/, async (route) => {
          const response = await route.fetch();
          await route.fulfill({ response, body: `(${prelude})();\n${await response.text()}` });
        });
      }
      const page = await context.newPage();
      await page.goto(url + query);
      await page.locator("main:visible, #problem:visible").first().waitFor();
      return page;
    },
    async close() {
      await browser.close();
      server.close();
    },
  };
}
