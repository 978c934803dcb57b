// The package as `npm pack` makes it, installed in a fresh project.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const PACKAGE = join(import.meta.dirname, "..");

export function run(cwd, [program, ...args], input = "") {
  return execFileSync(program, args, { cwd, input, encoding: "utf8", stdio: ["pipe", "pipe", "inherit"] });
}

export function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** Gives its folder. `peers` are other packages that it is to have. */
export function createProject(peers = []) {
  const root = mkdtempSync(join(tmpdir(), "logit-sampler-"));
  const [packed] = JSON.parse(run(PACKAGE, ["npm", "pack", "--json", "--ignore-scripts", "--pack-destination", root]));
  writeFileSync(join(root, "package.json"), '{ "private": true, "type": "module" }');
  run(root, ["npm", "install", "--silent", "--no-audit", `./${packed.filename}`]);
  for (const peer of peers) link(join(PACKAGE, "node_modules", peer), join(root, "node_modules", peer));
  return root;
}

/** The first script in one of the package's pages that imports this entry. */
export function documented(page, entry) {
  const scripts = [...readFileSync(join(PACKAGE, page), "utf8").matchAll(/```js\n(.*?)```/gs)].map((found) => found[1]);
  return scripts.find((script) => script.includes(`from "${entry}";`));
}
