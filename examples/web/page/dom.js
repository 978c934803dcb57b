/** Appends a copy of the row in `template` to `body`, with `heading` in its first cell. */
export function appendRow(body, template, heading) {
  const row = document.querySelector(template).content.firstElementChild.cloneNode(true);
  row.cells[0].textContent = heading;
  return body.appendChild(row);
}

/** Keeps the first problem, since later ones tend to be its consequences. */
export function showProblem(error) {
  const problem = document.querySelector("#problem");
  problem.textContent ||= error.message;
  problem.hidden = false;
}
