import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { build } from "vite";
import { createProject, documented, PACKAGE, run } from "./project.js";

const root = createProject();
const installed = join(root, "node_modules/logit-sampler");
after(() => rmSync(root, { recursive: true }));

function runScript(source) {
  writeFileSync(join(root, "script.js"), source);
  return run(root, ["node", "script.js"]).trim();
}

/** The chunks that a page loads at once if it imports all of an entry, and those that it may load later. */
async function bundle(entry) {
  const input = join(root, "entry.js");
  writeFileSync(input, `import * as all from "${entry}"; globalThis.all = all;`);
  const rolldownOptions = { input, external: ["@huggingface/transformers"] };
  const { output } = await build({
    root,
    logLevel: "error",
    configFile: false,
    build: { write: false, rolldownOptions },
  });
  const chunks = new Map(output.map((chunk) => [chunk.fileName, chunk]));
  const loadedWith = (chunk) =>
    chunk ? [chunk, ...chunk.imports.flatMap((name) => loadedWith(chunks.get(name)))] : [];
  const first = [...new Set(loadedWith(output.find((chunk) => chunk.isEntry)))];
  const cores = (list) =>
    list.flatMap((chunk) => chunk.moduleIds.flatMap((id) => /(\w+)\/wasm\.js$/.exec(id)?.[1] ?? []));
  const bytes = first.reduce((total, chunk) => total + gzipSync(chunk.code).length, 0);
  return { bytes, first: cores(first), later: cores(output.filter((chunk) => !first.includes(chunk))).toSorted() };
}

test("an entry loads only its own core, and the GPU's is under 300 KB gzipped", async (context) => {
  const entries = [
    ["", "gpu", []],
    ["/cpu", "cpu", []],
    ["/settings", "settings", []],
    ["/transformers", "settings", ["cpu", "gpu"]],
  ];
  for (const [path, core, others] of entries) {
    const { bytes, first, later } = await bundle(`logit-sampler${path}`);
    context.diagnostic(`logit-sampler${path}: ${bytes} bytes`);
    assert.deepEqual([first, later], [[core], others]);
    assert.ok(path || bytes < 300_000, `${bytes} bytes`);
  }
});

test("the documented scripts run in Node, with nothing else installed", () => {
  assert.deepEqual(
    readdirSync(join(root, "node_modules")).filter((name) => !name.startsWith(".")),
    ["logit-sampler"],
  );
  for (const script of [
    documented("README.md", "logit-sampler/cpu"),
    documented("docs/settings.md", "logit-sampler/settings"),
  ]) {
    const promised = [...script.matchAll(/^console\.log.*\/\/ (.*)$/gm)].map((found) => found[1]);
    assert.deepEqual(runScript(script).split("\n"), promised);
  }
});

test("another version of transformers.js is refused by name", (context) => {
  const peer = join(root, "node_modules/@huggingface/transformers");
  mkdirSync(peer, { recursive: true });
  context.after(() => rmSync(dirname(peer), { recursive: true }));
  writeFileSync(join(peer, "package.json"), '{ "type": "module", "exports": "./index.js" }');
  for (const version of ["3.8.1", "4.0.1", "4.4.0", "4.10.0", "5.0.0"]) {
    writeFileSync(join(peer, "index.js"), `export const env = { version: "${version}" };`);
    const script = `import { attachSampler } from "logit-sampler/transformers";
      try { attachSampler({}); } catch (error) { console.log(error.code, error.message); }`;
    assert.equal(runScript(script), `Unsupported transformers.js is ${version}, but must be from 4.1 to 4.3`);
  }
});

test("its types stand on their own, and only the GPU's need a browser's", () => {
  const check = (source, lib) => {
    writeFileSync(join(root, "user.ts"), source);
    const tsc = [join(PACKAGE, "node_modules/typescript/bin/tsc"), "--strict", "--noEmit", "--module", "nodenext"];
    assert.equal(run(root, ["node", ...tsc, "--lib", lib, "user.ts"]), "");
  };
  const onGpu = `import { Sampler, type BatchOptions, type Readback, type Request, type Sample, type Sequence, type SequenceUpdate } from "logit-sampler";
    export const draw = (sampler: Sampler, logits: GPUBuffer, options: BatchOptions): Promise<Sample[]> =>
      sampler.sample(logits, { vocab: 4 }, [{ topP: 0.9 }], options);
    export const read = (encoder: GPUCommandEncoder, own: Sequence): Readback<SequenceUpdate[]> => own.pool.readBack(encoder, [[own, 0]], 1);
    export const free = ({ sequence }: Request) => sequence?.pool.release(sequence);
    // @ts-expect-error: there is no such field.
    export const wrong = (sampler: Sampler, logits: GPUBuffer) => sampler.sample(logits, { vocab: 4 }, [{ top_p: 0.9 }]);`;
  check(onGpu, "es2022,dom");
  const elsewhere = `import { Sampler, type Sample } from "logit-sampler/cpu";
    import { Config } from "logit-sampler/settings";
    import { attachSampler } from "logit-sampler/transformers";
    export const draw = (sampler: Sampler, config: Config): Sample[] => sampler.sample(new Float16Array(4), { vocab: 4 }, [config.request(4)]);
    export const same: { model: number } = attachSampler({ model: 1 });`;
  check(elsewhere, "esnext");
});

test("the links of its pages lead to its own files and their headings", () => {
  const pages = readdirSync(installed, { recursive: true }).filter((name) => name.endsWith(".md"));
  const anchors = (text) =>
    [...text.matchAll(/^#+ (.*)/gm)].map((found) =>
      found[1]
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = pages.flatMap((page) => {
    const prose = readFileSync(join(installed, page), "utf8").replace(/```.*?```/gs, "");
    return [...prose.matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => [
      join(installed, path ? join(dirname(page), path) : page),
      anchor,
    ]);
  });
  assert.ok(links.length >= 10);
  for (const [path, anchor] of links) {
    assert.ok(path.startsWith(`${installed}/`) && existsSync(path), path);
    assert.ok(!anchor || anchors(readFileSync(path, "utf8")).includes(anchor), `${path}#${anchor}`);
  }
});
