// The check's outcomes as text.

import { adapterName } from "./adapter.js";
import { libraryVersion } from "./pkg/logit_sampler_web.js";

const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
];

const hasFailed = ({ failure }) => failure !== null;

export function summarize(outcomes) {
  const failed = outcomes.filter(hasFailed).length;
  return `${outcomes.length - failed} passed, ${failed} failed`;
}

/** A fenced block of Markdown. */
export function bugReport(adapter, outcomes) {
  return [
    "```",
    `logit-sampler ${libraryVersion()} on WebGPU`,
    `browser: ${navigator.userAgent}`,
    `adapter: ${adapterName(adapter)}`,
    ...LIMITS.map((limit) => `${limit}: ${adapter.limits[limit]}`),
    ...outcomes.filter(hasFailed).map(({ name, failure }) => `FAIL ${name}: ${failure}\n  repeat with ?case=${name}`),
    summarize(outcomes),
    "```",
  ].join("\n");
}
