// The table that shows what the settings did to one token's alternatives.

import type { Token } from "./messages.js";

const MARGIN = 4;

const table = document.getElementById("alternatives") as HTMLTableElement;
let anchor: HTMLElement | undefined;

const percent = (share: number): string => (share === 0 ? "<1%" : `${(100 * share).toFixed(1)}%`);

export function show(under: HTMLElement, { alternatives, kept }: Token): void {
  const body = table.tBodies[0] as HTMLTableSectionElement;
  body.replaceChildren();
  for (const { text, isDrawn, before, after } of alternatives) {
    const row = body.insertRow();
    row.className = isDrawn ? "drawn" : after === "dropped" ? after : "";
    row.insertCell().textContent = JSON.stringify(text);
    for (const share of [before, after]) {
      const cell = row.insertCell();
      cell.textContent = share === "dropped" ? share : percent(share);
      cell.style.setProperty("--share", share === "dropped" ? "0%" : `${100 * share}%`);
    }
  }
  table.createCaption().textContent = `${kept.toLocaleString("en")} ${kept === 1 ? "token was" : "tokens were"} kept`;
  [anchor, table.hidden] = [under, false];
  place();
}

export function hide(): void {
  [anchor, table.hidden] = [undefined, true];
}

/** Under its token if it fits there, and always on the screen. */
function place(): void {
  if (!anchor) return;
  const [token, { width, height }] = [anchor.getBoundingClientRect(), table.getBoundingClientRect()];
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(token.left, clientWidth - width - MARGIN);
  const top = token.bottom + height + 2 * MARGIN > clientHeight ? token.top - height - MARGIN : token.bottom + MARGIN;
  Object.assign(table.style, { left: `${Math.max(left, MARGIN)}px`, top: `${Math.max(top, MARGIN)}px` });
}

addEventListener("scroll", place, { capture: true });
addEventListener("keydown", (event) => event.key === "Escape" && hide());
