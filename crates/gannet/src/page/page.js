// Highlights the line or value that is clicked, with its slices, in every column.
"use strict";

/** @typedef {"chosen" | "backward" | "forward"} Role */
/** @typedef {{element: HTMLElement, line: string, value: string | undefined, operands: string[]}} Row */

/** @type {Row[][]} */
const columns = Array.from(document.querySelectorAll("details"), (column) =>
  Array.from(column.querySelectorAll("div"), (element) => ({
    element,
    line: element.dataset.line ?? "",
    value: element.dataset.value,
    operands: element.dataset.operands?.split(" ").filter(Boolean) ?? [],
  })),
);

/**
 * The role of each row of SSA that is chosen, or that the data flow ties to one that is.
 * @param {Row[]} rows
 * @param {(row: Row) => boolean} isChosen
 * @returns {Map<Row, Role>}
 */
function slice(rows, isChosen) {
  const definitions = new Map(rows.map((row) => [row.value, row]));
  /** @type {Map<Row, Row[]>} */
  const users = new Map(rows.map((row) => [row, []]));
  /** @type {(row: Row) => Row[]} */
  const operandsOf = (row) => row.operands.flatMap((value) => definitions.get(value) ?? []);
  for (const row of rows) {
    operandsOf(row).forEach((operand) => users.get(operand)?.push(row));
  }
  /** @type {(next: (row: Row) => Row[], role: Role) => [Row, Role][]} */
  const follow = (next, role) => {
    const reached = new Set(rows.filter(isChosen));
    reached.forEach((row) => next(row).forEach((other) => reached.add(other)));
    return Array.from(reached, (row) => [row, role]);
  };
  return new Map([
    ...follow((row) => users.get(row) ?? [], "forward"),
    ...follow(operandsOf, "backward"),
    ...follow(() => [], "chosen"),
  ]);
}

/**
 * The source and the assembly have no values, so their rows follow the lines of the clicked
 * column, or of the first one with SSA.
 * @param {Row} clicked
 * @param {Row[]} home
 */
function choose(clicked, home) {
  /** @type {(row: Row) => boolean} */
  const isChosen = (row) =>
    clicked.value === undefined ? row.line === clicked.line : row.value === clicked.value;
  /** @type {(rows: Row[]) => boolean} */
  const hasValues = (rows) => rows.some((row) => row.element.hasAttribute("data-operands"));
  const guide = slice(hasValues(home) ? home : (columns.find(hasValues) ?? []), isChosen);
  const lines = new Map(Array.from(guide, ([row, role]) => [row.line, role]));
  lines.set(clicked.line, "chosen");
  for (const rows of columns) {
    const roles = hasValues(rows) ? slice(rows, isChosen) : undefined;
    for (const row of rows) {
      row.element.className = `row ${(roles ? roles.get(row) : lines.get(row.line)) ?? ""}`;
    }
  }
}

for (const rows of columns) {
  rows.forEach((row) => row.element.addEventListener("click", () => choose(row, rows)));
}
for (const node of document.querySelectorAll("g")) {
  const heading = node.closest("details")?.querySelector(`h2[data-block="${node.dataset.block}"]`);
  node.addEventListener("click", () => heading?.scrollIntoView({ inline: "nearest" }));
}
