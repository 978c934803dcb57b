import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch } from "./browser.js";

const PLAIN = [0.1511, 0.0103, 0.0133, 0.1289, 0.3931, 0.0047, 0.2986];
const TOP_TWO = [0, 0, 0, 0, 0.5683, 0, 0.4317];
const GREEDY = [0, 0, 0, 0, 1, 0, 0];

let browser;
before(async () => (browser = await launch()));
after(() => browser?.close());

async function assertNoProblem(page) {
  assert.equal(await page.locator("#problem").textContent(), "");
}

/** A column of the example's table, once the GPU has caught up. */
async function column(page, name) {
  await page.locator("#example[aria-busy=false], #problem:visible").first().waitFor();
  await assertNoProblem(page);
  return (await page.locator(`#tokens .${name}`).allTextContents()).map(Number);
}

function assertNear(actual, expected, tolerance) {
  const near = actual.length === expected.length && actual.every((x, i) => Math.abs(x - expected[i]) <= tolerance);
  assert.ok(near, `${actual} is not within ${tolerance} of ${expected}`);
}

async function assertProbabilities(page, expected) {
  // Both sides are rounded to four places, so the last may differ by one.
  assertNear(await column(page, "probability"), expected, 1.5e-4);
}

function slide(page, name, value) {
  return page.getByRole("slider", { name }).fill(String(value));
}

function press(page, name) {
  return page.getByRole("button", { name }).click();
}

async function runCheck(page) {
  assert.ok(await page.locator("#run").isVisible(), await page.locator("body").innerText());
  await press(page, "Run the check");
  await page.locator("#report").waitFor({ timeout: 20 * 60_000 });
  const rows = await page.locator("#cases tr").allInnerTexts();
  const cases = rows.map((row) => row.split("\t")).map(([name, result, seconds]) => ({ name, result, seconds }));
  return { cases, report: await page.locator("#report").textContent() };
}

test("the probabilities follow each slider", async (t) => {
  const page = await browser.open(t);
  await assertProbabilities(page, PLAIN);

  for (const [name, value, expected, off] of [
    ["Temperature", 1.42, [0.1698, 0.0256, 0.0307, 0.1518, 0.333, 0.0146, 0.2743], 1],
    ["Temperature", 2, [0.1762, 0.046, 0.0524, 0.1627, 0.2842, 0.0309, 0.2477], 1],
    ["Temperature", 0, GREEDY, 1],
    ["Top-k", 2, TOP_TWO, 7],
    ["Top-p", 0.9, [0.1555, 0, 0, 0.1327, 0.4045, 0, 0.3073], 1],
  ]) {
    await slide(page, name, value);
    await assertProbabilities(page, expected);
    await slide(page, name, off);
  }

  // Top-p sees what top-k left: "band" has 0.39 of all seven tokens, but 0.57 of two.
  await slide(page, "Top-p", 0.5);
  await assertProbabilities(page, TOP_TWO);
  await slide(page, "Top-k", 2);
  await assertProbabilities(page, GREEDY);
});

test("the bars are as long as the probabilities", async (t) => {
  const page = await browser.open(t);
  await page.emulateMedia({ reducedMotion: "reduce" });
  await slide(page, "Top-k", 2);
  await assertProbabilities(page, TOP_TWO);
  const widths = await page.locator("#tokens .expected").evaluateAll((bars) => bars.map((bar) => bar.offsetWidth));
  const total = widths.reduce((sum, width) => sum + width);
  assertNear(widths.map((width) => width / total), TOP_TWO, 0.01);
});

test("draws follow the probabilities, avoid dropped tokens and repeat", async (t) => {
  const page = await browser.open(t);
  await press(page, "Draw 1,000");
  const first = await column(page, "draws");
  // Three standard deviations of the likeliest token's count.
  assertNear(first, PLAIN.map((probability) => 1000 * probability), 47);

  await press(page, "Draw 1,000");
  const second = (await column(page, "draws")).map((count, id) => count - first[id]);
  assert.equal(second.reduce((sum, count) => sum + count), 1000);
  assert.notDeepEqual(second, first);

  await slide(page, "Top-k", 2);
  await press(page, "Draw 1,000");
  assert.deepEqual((await column(page, "draws")).map(Boolean), TOP_TWO.map(Boolean));

  await slide(page, "Top-k", 7);
  await press(page, "Draw 1,000");
  assert.deepEqual(await column(page, "draws"), first);

  await slide(page, "Temperature", 0);
  await press(page, "Draw one");
  assert.deepEqual(await column(page, "draws"), GREEDY);
  assert.equal(await page.locator("#latest").textContent(), "Seed 42, step 0: band");
});

test("a browser without WebGPU, or without an adapter, is told so", async (t) => {
  for (const [prelude, message] of [
    [() => delete Navigator.prototype.gpu, /has no WebGPU/],
    [() => (GPU.prototype.requestAdapter = async () => null), /offers no adapter/],
  ]) {
    const page = await browser.open(t, { prelude });
    assert.match(await page.getByRole("alert").textContent(), message);
    assert.ok(await page.locator("main").isHidden());
  }
});

test("an unknown case is named, as text", async (t) => {
  const page = await browser.open(t, { query: "?case=odd-rows,<b>even</b>" });
  assert.match(await page.locator("#summary").textContent(), /^No case has "<b>even<\/b>" .* odd-rows/);
  assert.ok(await page.locator("#run").isHidden());
});

test("a kernel that does not compile fails the check with the compiler's message", async (t) => {
  const breakKernels = () => {
    const create = GPUDevice.prototype.createShaderModule;
    GPUDevice.prototype.createShaderModule = function ({ code, label }) {
      return create.call(this, { label, code: `${code}\nconst broken = no_such_name;` });
    };
  };
  const page = await browser.open(t, { query: "?case=paper,odd", prelude: breakKernels });
  const { cases, report } = await runCheck(page);
  assert.deepEqual(cases.map(({ result }) => result), ["FAIL", "FAIL"]);
  assert.match(report, /FAIL paper-examples: .*no_such_name.*\?case=paper-examples\nFAIL odd-rows: .*no_such_name/s);
  assert.match(report, /^0 passed, 2 failed$/m);
  assert.match(await page.getByRole("alert").textContent(), /no_such_name/);
});

test("kernels that skip their work fail the check", async (t) => {
  const skipDispatches = () => (GPUComputePassEncoder.prototype.dispatchWorkgroups = () => {});
  const { report } = await runCheck(await browser.open(t, { query: "?case=paper", prelude: skipDispatches }));
  assert.match(report, /^FAIL paper-examples: .*never ran$/m);
});

test("a panic fails its case, and the check goes on", async (t) => {
  const refuseBuffers = () => {
    if (globalThis.document) return;
    GPUDevice.prototype.createBuffer = () => {
      throw new RangeError("no buffers today");
    };
  };
  const { report } = await runCheck(await browser.open(t, { query: "?case=paper,odd", prelude: refuseBuffers }));
  assert.match(report, /FAIL paper-examples: .*panicked.*FAIL odd-rows: .*panicked.*no buffers today/s);
});

test("every case of the check passes", async (t) => {
  const query = process.env.CASES ? `?case=${process.env.CASES}` : "";
  const { cases, report } = await runCheck(await browser.open(t, { query }));
  for (const { name, result, seconds } of cases) t.diagnostic(`${name.padEnd(24)} ${result} ${seconds.padStart(6)} s`);

  assert.ok(cases.length > 0 && cases.every(({ result }) => result === "pass"), report);
  assert.match(report, /^logit-sampler \d+\.\d+\.\d+/m);
  assert.match(report, /^adapter: .*swiftshader/m);
  assert.match(report, new RegExp(`^${cases.length} passed, 0 failed$`, "m"));
});
