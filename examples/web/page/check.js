// The conformance suite: its button, its progress and its table.

import { appendRow } from "./dom.js";
import { Check } from "./pkg/logit_sampler_web.js";
import { bugReport, summarize } from "./report.js";
import { Runner } from "./runner.js";

const section = document.querySelector("#check");
const button = section.querySelector("#run");
const progress = section.querySelector("progress");
const summary = section.querySelector("#summary");
const table = section.querySelector("table");
const report = section.querySelector("#bug-report");

export function offerCheck(adapter) {
  const wanted = new URLSearchParams(location.search).get("case")?.split(",") ?? [""];
  const unknown = wanted.find((part) => !Check.cases().some((name) => name.includes(part)));
  if (unknown !== undefined) {
    summary.textContent = `No case has "${unknown}" in its name. They are ${Check.cases().join(", ")}.`;
    button.hidden = true;
    return;
  }
  const names = Check.cases().filter((name) => wanted.some((part) => name.includes(part)));
  button.addEventListener("click", async () => {
    setRunning(true);
    const outcomes = await runCases(names);
    summary.textContent = summarize(outcomes);
    report.querySelector("pre").textContent = bugReport(adapter, outcomes);
    setRunning(false);
  });
}

function setRunning(running) {
  section.setAttribute("aria-busy", running);
  button.disabled = running;
  progress.hidden = !running;
  report.hidden = running;
  table.hidden = false;
}

async function runCases(names) {
  const [body] = table.tBodies;
  body.replaceChildren();
  const rows = names.map((name) => appendRow(body, "#case-row", name));
  progress.max = names.length;

  const runner = new Runner();
  const outcomes = [];
  for (const [index, name] of names.entries()) {
    progress.value = index;
    summary.textContent = `Case ${index + 1} of ${names.length}: ${name}`;
    showResult(rows[index], "running");
    const outcome = await runner.run(name);
    showResult(rows[index], outcome.failure === null ? "pass" : "FAIL");
    rows[index].querySelector(".seconds").textContent = outcome.seconds.toFixed(1);
    outcomes.push(outcome);
  }
  runner.close();
  return outcomes;
}

function showResult(row, result) {
  const cell = row.querySelector(".result");
  cell.textContent = cell.dataset.result = result;
}
