// Sorting tables, laying them out for paper, and the table of recordings.

const ROWS_AT_ONCE = 200;
const LETTERS_ACROSS_PAPER = 92;
const LONGEST_UNBROKEN_CELL = 30;
const inCountingOrder = new Intl.Collator(undefined, { numeric: true }).compare;
const cellNumber = (text) => (/^[-+]?[\d.]+(%| \[.*)?$/.test(text) ? parseFloat(text) : NaN);
const isBlank = (text) => text === "" || text === "undefined";

// `sign` is 1 for ascending order. Empty cells and undefined scores come last either way.
function compareCells(one, other, sign) {
  if (isBlank(one) || isBlank(other)) return isBlank(one) - isBlank(other);
  const difference = cellNumber(one) - cellNumber(other);
  return sign * (Number.isNaN(difference) ? inCountingOrder(one, other) : difference);
}

function addSortButtons(table, sortBy) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    heading.replaceChildren(element("button", {}, heading.textContent));
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      sortBy(column, sign);
    });
  });
}

function makeScoresSortable(table) {
  addSortButtons(table, (column, sign) => {
    const text = (row) => row.cells[column].textContent;
    const body = table.tBodies[0];
    body.append(...[...body.rows].sort((one, other) => compareCells(text(one), text(other), sign)));
  });
}

// Copies of a table that each fit the paper's width, and each have the row names.
function paperCopies(table) {
  const rows = [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  const widths = rows[0].map((heading, column) => {
    const longestWord = Math.max(...heading.split(" ").map((word) => word.length));
    const longest = rows.slice(1).reduce((most, row) => Math.max(most, row[column].length), longestWord);
    return Math.min(longest, LONGEST_UNBROKEN_CELL) + 2;
  });
  const groups = [];
  let room = 0;
  for (let column = 1; column < widths.length; column++) {
    if (widths[column] > room) {
      groups.push([0]);
      room = LETTERS_ACROSS_PAPER - widths[0];
    }
    groups.at(-1).push(column);
    room -= widths[column];
  }
  return (groups.length ? groups : [[0]]).map((columns) => {
    const copy = Object.assign(table.cloneNode(true), { className: "paper" });
    // Chromium leaves a button blank where it repeats the headings on a new page.
    copy.querySelectorAll("button").forEach((button) => button.replaceWith(button.textContent));
    for (const row of [...copy.rows]) row.replaceChildren(...columns.map((column) => row.cells[column]));
    return copy;
  });
}

// It lists a few hundred rows at a time, since ten thousand would take seconds to lay out.
class RecordingTable {
  constructor(catalogue, openRow) {
    this.table = document.querySelector("#recordings table");
    this.held = catalogue.held && new Set(catalogue.held);
    this.openRow = openRow;
    this.limit = ROWS_AT_ONCE;
    this.current = null;
    setText(byId("recordings-title"), catalogue.title);
    this.fill({ header: ["recording"], rows: catalogue.names.map((name) => [name]) });
    byId("filter").addEventListener("input", () => this.show(ROWS_AT_ONCE));
    byId("more").addEventListener("click", () => this.show(this.limit + 5 * ROWS_AT_ONCE));
  }

  fill({ header, rows }) {
    this.header = header;
    this.rows = rows;
    this.order = [...rows.keys()];
    this.table.tHead.replaceChildren(element("tr", {}, ...header.map((name) => element("th", { scope: "col" }, name))));
    addSortButtons(this.table, (column, sign) => {
      this.order.sort((one, other) => compareCells(rows[one][column], rows[other][column], sign));
      this.show();
    });
    this.show();
  }

  canOpen(row) {
    return !this.held || this.held.has(row);
  }

  matches() {
    const wanted = byId("filter").value.trim().toLowerCase();
    return this.order.filter((row) => this.rows[row].some((cell) => cell.toLowerCase().includes(wanted)));
  }

  // The recording that is `step` from the current one, as the table is now sorted and filtered.
  neighbour(step) {
    const rows = this.matches().filter((row) => this.canOpen(row));
    return rows[rows.indexOf(this.current) + step];
  }

  mark(row) {
    this.current = row;
    this.show();
  }

  // Past the limit, a file still lists the recordings that it holds.
  show(limit = this.limit) {
    this.limit = limit;
    const matches = this.matches();
    const shown = matches.filter((row, place) => place < limit || this.held?.has(row));
    const lines = document.createDocumentFragment();
    shown.forEach((row) => lines.append(this.line(row)));
    this.table.tBodies[0].replaceChildren(lines);
    const total = this.rows.length;
    setText(byId("listed"), shown.length < total ? `${shown.length} of ${total} are listed.` : "");
    byId("more").hidden = shown.length === matches.length;
  }

  line(row) {
    const [name, ...cells] = this.rows[row];
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.openRow(row);
    };
    const link = this.canOpen(row) ? element("a", { href: `#${new URLSearchParams({ name })}`, onclick }, name) : name;
    const heading = element("th", { scope: "row" }, link);
    if (row === this.current) heading.setAttribute("aria-current", "true");
    const isProse = (column) => this.header[column + 1] === "warnings";
    const cell = (text, column) => element("td", { className: text && isProse(column) ? "prose" : "" }, text);
    return element("tr", {}, heading, ...cells.map(cell));
  }
}
