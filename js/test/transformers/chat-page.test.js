// The example, as a newcomer meets it. The hub is always a stand-in.

import assert from "node:assert/strict";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { openProject } from "../browser.js";
import { MODELS } from "../models/hub.js";
import { buildSmolLm2, SMOLLM2 } from "../models/smollm2.js";
import { tinyLogits, writeTinyChatModel } from "../models/tiny.js";
import { createProject, link } from "../project.js";

await buildSmolLm2();
const root = createProject(["@huggingface/transformers"]);
link(join(MODELS, SMOLLM2), join(root, "models", SMOLLM2));
const project = await openProject(root, ["example/index.html"]);
after(() => project.close());
// Vite answers with this for any file that it lacks.
writeFileSync(join(root, "dist/index.html"), "<!doctype html>");
writeTinyChatModel(join(root, "dist/tiny"));

const [TINY, REAL] = ["model=/tiny&dtype=fp32", `model=/models/${SMOLLM2}&dtype=fp32`];

async function open(context, query, { hub = (route) => route.abort(), ...options } = {}) {
  const page = await project.browser.newPage(options);
  context.after(() => page.close());
  page.setDefaultTimeout(120_000);
  await page.context().route("https://huggingface.co/**", hub);
  await page.goto(`${project.url}example/?${query}`);
  await page.getByLabel("Most tokens").fill("6");
  const [status, box, tokens] = [page.locator("#status"), page.getByLabel("Message"), page.locator(".token")];
  const say = (text = "w1 w2") => box.fill(text).then(() => box.press("Enter"));
  const ending = () =>
    page
      .locator("#send:enabled")
      .waitFor()
      .then(() => status.textContent());
  const stop = () => page.getByRole("button", { name: "Stop" }).click();
  return { page, status, box, tokens, say, ending, stop, ask: (text) => say(text).then(ending) };
}

const cellsOf = (page) =>
  page
    .locator("#alternatives:visible tbody tr")
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

test("missing weights are named, and others then load", async (context) => {
  const { page, box, tokens, ask } = await open(context, "model=/tiny&dtype=q4");
  assert.equal(await ask(), "/tiny has no q4 weights (onnx/model_q4.onnx). Choose other weights.");
  assert.equal(await box.inputValue(), "w1 w2");
  await page.getByLabel("Weights").selectOption("fp32");
  assert.match(await ask(), /^Cut off at the limit/);
  assert.deepEqual([await tokens.count(), await page.locator(".user").count()], [6, 1]);
});

test("an error stays, since its worker is gone, and looks like one", async (context) => {
  writeTinyChatModel(join(root, "dist/weightless"));
  rmSync(join(root, "dist/weightless/onnx"), { recursive: true });
  const { page, status, say } = await open(context, "model=/weightless&dtype=fp32");
  const closed = page.waitForEvent("worker").then((worker) => new Promise((resolve) => worker.on("close", resolve)));
  await say();
  await closed;
  assert.match(await status.textContent(), /has no fp32 weights/);
  assert.equal(await status.getAttribute("class"), "error");
});

test("a folder that did not exist loads once it does", async (context) => {
  const { ask } = await open(context, "model=/later&dtype=fp32");
  assert.match(await ask(), /no model at \/later/);
  writeTinyChatModel(join(root, "dist/later"));
  assert.match(await ask(), /^Cut off/);
});

test("a wrong name and no network get plain words", async (context) => {
  let isOnline = true;
  const headers = { "access-control-allow-origin": "*" };
  const hub = (route) => (isOnline ? route.fulfill({ status: 401, headers }) : route.abort());
  const { page, ask } = await open(context, "", { hub });
  const withModel = (name) =>
    page
      .getByLabel("Model")
      .fill(name)
      .then(() => ask());
  assert.equal(await withModel("nobody/nothing"), "There is no model at nobody/nothing. Check its name.");
  assert.match(await withModel("two words"), /^There is no model at two words/);
  assert.match(await withModel("   "), /^Name a model/);
  isOnline = false;
  assert.equal(await withModel(SMOLLM2), "Could not reach huggingface.co. Check your connection.");
});

test("the default model and weights come from the hub, and a download can be stopped", async (context) => {
  let stall;
  const stalled = new Promise((resolve) => (stall = resolve));
  const hub = (route) => {
    const file = route.request().url().split(`${SMOLLM2}/resolve/main/`)[1];
    const path = join(root, "dist/tiny", file.replace("model_q4", "model"));
    const headers = { "access-control-allow-origin": "*" };
    if (file.endsWith(".onnx") && stall && !route.request().headers().range) return stall();
    return route.fulfill(existsSync(path) ? { path, headers } : { status: 404, headers });
  };
  const { box, tokens, say, ending, stop, ask } = await open(context, "", { hub });
  await say();
  await stalled;
  await stop();
  assert.deepEqual([await ending(), await tokens.count(), await box.inputValue()], ["Stopped.", 0, "w1 w2"]);
  stall = undefined;
  assert.match(await ask(), /^Cut off/);
});

test("the alternatives show what the settings did, and the times show where it ran", async (context) => {
  const { page, tokens, ask } = await open(context, TINY);
  for (const [name, value] of Object.entries({ Temperature: "0.25", "Top-k": "3", "Top-p": "1" }))
    await page.getByRole("slider", { name, exact: true }).fill(value);
  await ask();
  await tokens.first().hover();

  const logits = tinyLogits([1, 2]).toSorted((a, b) => b - a);
  const kept = logits.filter((logit) => logit >= logits[2]);
  const share = (logit, among, heat) => 1 / among.reduce((sum, other) => sum + Math.exp((other - logit) / heat), 0);
  const percent = (...given) => `${(100 * share(...given)).toFixed(1)}%`;
  const expected = logits
    .slice(0, 8)
    .map((own) => [percent(own, logits, 1), kept.includes(own) ? percent(own, kept, 0.25) : "dropped"]);
  assert.deepEqual(
    (await cellsOf(page)).map((cells) => cells.slice(1)),
    expected,
  );
  assert.equal(await page.locator("caption").textContent(), `${kept.length} tokens were kept`);
  assert.match(
    await page.locator("#timing").textContent(),
    /model [\d.]+ ms, and the sampler [\d.]+ ms in WebAssembly/,
  );
});

test("a reply is one tab stop, arrows move within it, and Escape closes the alternatives", async (context) => {
  const { page, tokens, ask } = await open(context, TINY);
  await ask();
  const focused = () => page.locator(":focus").textContent();
  for (const key of ["Shift+Tab", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  assert.equal(await focused(), await tokens.nth(2).textContent());
  assert.equal(await page.locator(".drawn:visible td").first().textContent(), JSON.stringify((await focused()).trim()));
  await page.keyboard.press("Escape");
  assert.deepEqual(await cellsOf(page), []);
  await page.keyboard.press("Tab");
  assert.equal(await page.locator(":focus").getAttribute("name"), "text");
});

test("on a phone the alternatives and the buttons stay on the screen", async (context) => {
  const viewport = { width: 390, height: 664 };
  const { page, tokens, ask } = await open(context, TINY, { viewport, hasTouch: true, isMobile: true });
  await page.getByLabel("Most tokens").fill("300");
  await ask();
  const mustFit = async (locator) => {
    const { x, y, width, height } = await locator.boundingBox();
    assert.ok(
      x >= 0 && y >= 0 && x + width <= viewport.width && y + height <= viewport.height,
      `${[x, y, width, height]}`,
    );
  };
  await page.evaluate("scrollTo(0, 0)");
  for (const button of await page.getByRole("button").all()) await mustFit(button);
  for (const token of (await tokens.all()).slice(-32)) {
    await token.tap();
    await mustFit(page.locator("#alternatives"));
  }
});

test("a real model's markup stays text, the next message stays, and the page stays live", async (context) => {
  const { page, status, box, tokens, say, ending, stop, ask } = await open(context, REAL);
  await page.getByLabel("Top-p").fill("0");
  await page.getByLabel("Most tokens").fill("18");
  await say("Write an HTML tag for an image.");
  await box.fill("<b>Next</b>");
  assert.match(await ending(), /^Cut off/);
  assert.match(await page.locator(".assistant").textContent(), /<img src="image.jpg" alt="Image">/);
  assert.deepEqual([await page.locator("#chat :not(p, span)").count(), await box.inputValue()], [0, "<b>Next</b>"]);

  await page.getByRole("button", { name: "New chat" }).click();
  await page.getByLabel("Most tokens").fill("500");
  assert.equal(await ask("What is the capital of France?"), "Done.");

  await page.getByRole("button", { name: "New chat" }).click();
  await say("<b>Tell</b> me a long story.");
  await tokens.first().waitFor();
  await stop();
  assert.deepEqual(
    [await ending(), await page.locator(".user").textContent()],
    ["Stopped.", "<b>Tell</b> me a long story."],
  );

  // A page that read this on its own thread would hear the button only after the first token.
  const count = await tokens.count();
  await say("Tell me more. ".repeat(120));
  await status.filter({ hasText: "Reading" }).waitFor();
  await stop();
  assert.deepEqual([await ending(), await tokens.count()], ["Stopped.", count]);
});
