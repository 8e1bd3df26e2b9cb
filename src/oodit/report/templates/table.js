// The one table of every page. It sorts, filters, pages and downloads. All that came from a user
// goes into the page as text nodes, never as markup.
"use strict";
const PAGE_ROWS = 20;
const count = (number) => number.toLocaleString("en");
const counted = (number, thing) => `${count(number)} ${thing}${number === 1 ? "" : "s"}`;
const isBlank = (value) => value === null || value === undefined || value === "" || value.length === 0;
const tag = (text) => make("span", { className: `tag ${text.split(" ").at(-1)}` }, text);

function make(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** From a list of rows, or from a list of values for each key. */
function asRows(given) {
  if (Array.isArray(given)) return given;
  const keys = Object.keys(given);
  return Array.from({ length: Math.max(0, ...keys.map((key) => given[key].length)) }, (_, at) => {
    const row = {};
    for (const key of keys) row[key] = given[key][at];
    return row;
  });
}

/** A spreadsheet would run a cell such as =1+1. After an apostrophe it stays text. */
function csvCell(value) {
  let text = Array.isArray(value) ? value.join("\n") : String(value ?? "");
  if (/^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-]?\d+(\.\d+)?(e[+-]\d+)?$/.test(text)) text = `'${text}`;
  // Some spreadsheets part cells at a semicolon or a tab.
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const FORMS = {
  text: String,
  prose: String,
  when: String,
  count,
  percent: (share) => `${(100 * share).toFixed(1)}%`,
  tag,
  lines: (lines) => lines.map((line) => make("div", {}, line)),
};

/**
 * A column has a `key` and a `label`, and perhaps a `type` of FORMS, its own `show`, and a `value`
 * to sort by. One that is blank in every row is left out. The other options are the download's
 * `name` and `keys`, the key to `choose` rows by, each row's `detail` and further `words` to
 * search, whether a row `startsOpen`, `tools` for the foot, and what to say if it is `empty`.
 */
class Table {
  constructor(place, options) {
    Object.assign(this, { rows: [], view: [], page: 0, drawn: new Map(), texts: new WeakMap() }, options);
    this.opened = new WeakMap();
    const refilter = () => this.update(0);
    this.search = make("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows", oninput: refilter });
    this.choice = make("select", { ariaLabel: `Show by ${this.choose}`, onchange: refilter });
    const button = (text, onclick) => make("button", { type: "button", onclick }, text);
    this.previous = button("Previous", () => this.turn(this.page - 1));
    this.next = button("Next", () => this.turn(this.page + 1));
    this.pages = make("input", { type: "number", min: 1, ariaLabel: "Page", onchange: () => this.turn(this.pages.value - 1) });
    this.lastPage = make("span");
    this.pager = make("span", { className: "pager" }, this.previous, this.pages, this.lastPage, this.next);
    this.range = make("span", { className: "range", role: "status" });
    this.table = make("table", { className: "rows" });
    this.head = make("thead");
    this.save = button("Download CSV", () => this.download());
    this.whole = make(
      "div", { className: "card" },
      make("div", { className: "tools" }, this.choose && this.choice, this.search, this.save),
      this.table,
      make("div", { className: "tools" }, this.range, this.pager, this.tools),
    );
    this.none = make("p", { className: "card empty" }, this.empty ?? "");
    place.replaceChildren(this.whole, this.none);
    this.setRows(asRows(this.rows));
  }

  /** The row under the pointer or the focus stays where it is, so that no click lands on another. */
  setRows(rows, isFresh = false) {
    const held = isFresh ? null : this.table.querySelector(":scope > tbody:hover") ?? this.table.querySelector(":scope > tbody:focus-within");
    const top = held?.getBoundingClientRect().top;
    if (isFresh) [this.search.value, this.choice.value, this.page, this.sorted] = ["", "", 0, null];
    this.rows = rows;
    this.shown = this.columns.filter((column) => rows.some((row) => !isBlank(this.valueOf(column, row))));
    this.drawChoices();
    this.update(this.page, [...this.drawn].find(([, body]) => body === held)?.[0]);
    if (held) scrollBy(0, held.getBoundingClientRect().top - top);
  }

  valueOf(column, row) {
    return column.value ? column.value(row) : row[column.key];
  }

  drawChoices() {
    if (!this.choose) return;
    const chosen = this.choice.value;
    const counts = new Map(chosen ? [[chosen, 0]] : []);
    for (const row of this.rows) counts.set(row[this.choose], (counts.get(row[this.choose]) ?? 0) + 1);
    const options = [...counts].filter(([value]) => value).map(([value, n]) => new Option(`${value} (${count(n)})`, value));
    this.choice.replaceChildren(new Option(`all (${count(this.rows.length)})`, ""), ...options);
    this.choice.value = chosen;
    this.choice.hidden = counts.size < 2;
  }

  textOf(row) {
    if (!this.texts.has(row)) {
      const cells = this.csvKeys().filter((key) => !["p_value", "score"].includes(key)).map((key) => row[key]);
      this.texts.set(row, [...cells, this.words?.(row)].join("\n").toLowerCase());
    }
    return this.texts.get(row);
  }

  csvKeys() {
    return (this.keys ??= this.columns.map((column) => column.key));
  }

  update(page, held) {
    const wanted = this.search.value.trim().toLowerCase();
    const chosen = this.choice.value;
    const view = this.rows.filter((row) => (!chosen || row[this.choose] === chosen) && (!wanted || this.textOf(row).includes(wanted)));
    this.view = this.sorted ? this.inOrder(view) : view;
    const at = this.view.indexOf(held);
    this.draw(at < 0 ? page : Math.floor(at / PAGE_ROWS), held);
  }

  /** Blanks come last either way, and store 2 before store 10. */
  inOrder(rows) {
    const { column, sign } = this.sorted;
    const values = rows.map((row) => this.valueOf(column, row)).map((each) => (isBlank(each) ? null : Array.isArray(each) ? each.join() : each));
    const distinct = [...new Set(values)].filter((value) => value !== null);
    const areNumbers = distinct.every((value) => typeof value === "number");
    distinct.sort(areNumbers ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare);
    const ranks = new Map(distinct.map((value, rank) => [value, sign * rank]));
    const keys = values.map((value) => ranks.get(value) ?? distinct.length);
    return [...rows.keys()].sort((a, b) => keys[a] - keys[b]).map((at) => rows[at]);
  }

  turn(page) {
    this.draw(Math.floor(page) || 0);
    if (this.whole.getBoundingClientRect().top < 0) this.whole.scrollIntoView();
  }

  /** After the rows' own values have changed. */
  redraw() {
    [this.drawn, this.texts] = [new Map(), new WeakMap()];
    this.setRows(this.rows);
  }

  draw(page, held) {
    const pages = Math.max(1, Math.ceil(this.view.length / PAGE_ROWS));
    this.page = Math.max(0, Math.min(page, pages - 1));
    const start = this.page * PAGE_ROWS;
    const rows = this.view.slice(start, start + PAGE_ROWS);
    const range = `${count(start + 1)} to ${count(start + rows.length)} of ${count(this.view.length)}`;
    const isFiltered = this.view.length < this.rows.length;
    this.range.textContent = !rows.length ? "No row matches." : isFiltered ? `${range} that match` : range;
    if (held && !rows.includes(held)) rows.splice([...this.drawn.keys()].indexOf(held), 0, held);
    const labels = this.shown.map((column) => column.label).join();
    if (labels !== this.labels) [this.labels, this.drawn] = [labels, new Map()];
    const focused = document.activeElement;
    this.drawn = new Map(rows.map((row) => [row, this.drawn.get(row) ?? this.body(row)]));
    this.drawHead();
    this.table.replaceChildren(this.head, ...this.drawn.values());
    if (this.table.contains(focused)) focused.focus({ preventScroll: true });
    Object.assign(this.pages, { value: this.page + 1, max: pages });
    this.lastPage.textContent = `of ${count(pages)}`;
    [this.previous.disabled, this.next.disabled, this.pager.hidden] = [!this.page, this.page === pages - 1, pages === 1];
    this.whole.classList.toggle("lone", this.rows.length === 1 && !isFiltered);
    const isEmpty = !this.rows.length && !held;
    [this.whole.hidden, this.none.hidden] = [isEmpty, !isEmpty || !this.empty];
  }

  drawHead() {
    const cells = this.shown.map((column) => {
      const onclick = () => {
        this.sorted = { column, sign: this.sorted?.column === column ? -this.sorted.sign : 1 };
        this.update(0);
      };
      column.cell ??= make("th", { className: column.type ?? "text" }, make("button", { type: "button", onclick }, column.label));
      column.cell.ariaSort = this.sorted?.column !== column ? null : this.sorted.sign > 0 ? "ascending" : "descending";
      return column.cell;
    });
    this.head.replaceChildren(make("tr", {}, cells));
  }

  body(row) {
    const cells = this.shown.map((column) => {
      const value = this.valueOf(column, row);
      const content = column.show ? column.show(row, this) : !isBlank(value) && FORMS[column.type ?? "text"](value);
      const cell = make("td", { className: column.type ?? "text" }, content);
      cell.dataset.label = column.label;
      return cell;
    });
    const body = make("tbody", {}, make("tr", {}, cells));
    const detail = this.detail?.(row);
    if (!detail) return body;
    const open = this.opened.get(row) ?? Boolean(this.startsOpen?.(row));
    const details = make("details", { open }, make("summary", {}, detail.title));
    const fill = () => {
      this.opened.set(row, details.open);
      if (details.open && details.children.length === 1) details.append(make("div", {}, detail.content()));
    };
    details.ontoggle = fill;
    fill();
    body.append(make("tr", { className: "detail" }, make("td", { colSpan: cells.length }, details)));
    return body;
  }

  /** All the rows that match, in their order, on whatever page. */
  download() {
    const keys = this.csvKeys().filter((key) => this.rows.some((row) => !isBlank(row[key])));
    const lines = [keys, ...this.view.map((row) => keys.map((key) => row[key]))].map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
    const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
    make("a", { href, download: `${this.name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
