// The worked example: sliders in, probabilities and draws out.

import { appendRow, showProblem } from "./dom.js";
import { Example, Settings } from "./pkg/logit_sampler_web.js";

const TOKENS = ["friends", "world", "halford", "flamengo", "band", "god", "group"];
const LOGITS = [1.188, -1.497, -1.239, 1.029, 2.144, -2.293, 1.869];
const SEED = 42;

const section = document.querySelector("#example");
const sliders = ["#temperature", "#top-k", "#top-p"].map((id) => section.querySelector(id));
const latest = section.querySelector("#latest");
const rows = TOKENS.map((token, id) => {
  const row = appendRow(section.querySelector("#tokens"), "#token-row", token);
  row.querySelector(".logit").textContent = LOGITS[id].toFixed(3);
  return row;
});

let example;
/** The sliders' values that the bars stand for, and the draws made with them. */
let shown = { values: [], counts: [] };
let lastJob = Promise.resolve();

export async function startExample() {
  example = await Example.open(Float32Array.from(LOGITS));
  for (const slider of sliders) {
    const follow = () => {
      showValue(slider);
      enqueue(followSliders);
    };
    slider.addEventListener("input", follow);
    follow();
  }
  for (const button of section.querySelectorAll("[data-draws]")) {
    button.addEventListener("click", () => enqueue(() => draw(Number(button.dataset.draws))));
  }
}

/** Runs `job` after those before it: the sampler takes one call at a time. */
function enqueue(job) {
  section.setAttribute("aria-busy", true);
  const queued = lastJob
    .then(job)
    .catch(showProblem)
    .then(() => section.setAttribute("aria-busy", lastJob !== queued));
  lastJob = queued;
}

async function followSliders() {
  // Reading the sliders now, not when they moved, lets a slow GPU skip to the end of a drag.
  const values = sliders.map((slider) => slider.valueAsNumber);
  if (values.every((value, index) => value === shown.values[index])) return;

  showProbabilities(await example.probabilities(new Settings(...values)));
  shown = { values, counts: TOKENS.map(() => 0) };
  showCounts(shown.counts);
  latest.textContent = "";
}

async function draw(count) {
  const firstStep = sum(shown.counts);
  const tokens = await example.draw(new Settings(...shown.values), SEED, firstStep, count);
  for (const token of tokens) shown.counts[token] += 1;
  showCounts(shown.counts);
  latest.textContent = `Seed ${SEED}, step ${firstStep + count - 1}: ${TOKENS[tokens.at(-1)]}`;
}

function showValue(slider) {
  const decimals = slider.step < 1 ? 2 : 0;
  section.querySelector(`output[for=${slider.id}]`).textContent = slider.valueAsNumber.toFixed(decimals);
}

function showProbabilities(probabilities) {
  rows.forEach((row, id) => {
    row.querySelector(".probability").textContent = probabilities[id].toFixed(4);
    row.querySelector(".expected").style.setProperty("--share", probabilities[id]);
    row.classList.toggle("dropped", probabilities[id] === 0);
  });
}

function showCounts(counts) {
  const total = Math.max(sum(counts), 1);
  rows.forEach((row, id) => {
    row.querySelector(".draws").textContent = counts[id];
    row.querySelector(".observed").style.setProperty("--share", counts[id] / total);
  });
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
