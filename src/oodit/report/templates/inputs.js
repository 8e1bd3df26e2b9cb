// A table of inputs, each with its evidence. report/inputs.py and report/cards.py give the rows.
const INPUT_KEYS = [
  "id", "position", "source", "line", "time", "series", "group", "verdict", "p_value", "score", "prediction",
  "label", "suggested_label", "label_score", "duplicate_of", "reason", "mark",
];

/** What a person would look for, and then where. */
function placeOf(row, rows) {
  const path = row.source && row.source !== row.id && !row.source.startsWith("<") ? row.source : "";
  const file = path && rows.every((other) => other.source === path) ? path.split(/[\\/]/).findLast(Boolean) : path;
  const line = row.line && `line ${row.line}`;
  const id = typeof row.id === "string" && row.id;
  const [title, ...rest] = [row.time, id, line].filter(Boolean);
  const position = row.position === undefined ? `index ${row.id}` : `input ${count(row.position)}`;
  const counting = !title && row.position === undefined && "counted from 0";
  return [title ?? position, [row.series, ...rest, file && `in ${file}`, counting].filter(Boolean).join(", ")];
}

function picture(url, caption) {
  const image = url?.startsWith("data:image/") && make("img", { src: url, alt: caption });
  return make("figure", {}, image, make("figcaption", {}, caption));
}

function picturesOf(evidence) {
  if (evidence?.pictures?.length) return evidence.pictures;
  return evidence?.isPicture ? [["input", evidence.preview]] : [];
}

const excerpt = (text, caption) => make("p", { className: "excerpt" }, caption && make("b", {}, `${caption} \u00b7 `), text || "(empty)");
const isText = (evidence) => typeof evidence?.preview === "string" && !evidence.isPicture;

function inputCell(row, table) {
  const [title, where] = placeOf(row, table.rows);
  const pictures = picturesOf(row.evidence).slice(0, 2).map(([caption, url]) => picture(url, caption));
  const text = isText(row.evidence) && row.evidence.preview;
  return [
    make("b", {}, title), where && make("small", {}, where),
    pictures.length > 0 && make("div", { className: "thumbs" }, pictures),
    text !== false && excerpt(text.length > 240 ? `${text.slice(0, 240)}...` : text),
  ];
}

/** A row beside others, a column to each line. The cell to blame comes first. */
function compared(row, { preview, nearest, column, cell, expected }) {
  const isBlamed = column && row.verdict !== "known" && row.verdict !== "ambiguous";
  const cells = new Map(Object.entries(preview));
  const blamed = isBlamed && (cells.get(column) ?? cell);
  const names = [...new Set([...(blamed ? [column] : []), ...cells.keys()])];
  const own = (name) => {
    if (!blamed || name !== column) return cells.get(name);
    const wanted = typeof expected === "number" ? Number(expected.toPrecision(6)) : expected;
    return [make("mark", {}, blamed), wanted !== null && make("small", {}, `expected ${wanted === "" ? "(empty)" : wanted}`)];
  };
  const line = (name) => make(
    "tr", {}, make("th", {}, name), make("td", { className: "subject" }, own(name)),
    nearest.map((other) => make("td", {}, Object.hasOwn(other.preview, name) ? other.preview[name] : "\u2013")),
  );
  const head = make("tr", {}, make("td"), make("th", { className: "subject" }, "this row"), nearest.map((other) => make("th", {}, captionOf(other))));
  return make("div", { className: "scroll" }, make("table", { className: "cells" }, make("thead", {}, head), make("tbody", {}, names.map(line))));
}

const captionOf = (other) => other.name ?? `known: ${other.caption}`;

/** Each value is a square, the darker the higher. A square number of them may well be a picture. */
function valuesOf(values) {
  const side = Math.sqrt(values.length);
  const width = Number.isInteger(side) ? side : 64;
  const canvas = make("canvas", { width, height: Math.ceil(values.length / width), role: "img", ariaLabel: "The values as shades" });
  const [low, high] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  const context = canvas.getContext("2d");
  values.forEach((value, at) => {
    context.fillStyle = `hsl(213 60% ${97 - (85 * (value - low)) / (high - low || 1)}%)`;
    context.fillRect(at % width, Math.floor(at / width), 1, 1);
  });
  const all = make("p", { className: "excerpt values", tabIndex: 0 }, values.map((value, at) => `[${at}]\u00a0${value}`).join(", "));
  const caption = make("figcaption", {}, `${count(values.length)} values, from ${low} (pale) to ${high} (dark)`);
  return [values.length > 60 && make("figure", { className: "shades" }, canvas, caption), all];
}

function evidenceOf(row) {
  const evidence = row.evidence;
  const { preview, nearest, view } = evidence;
  const pictures = picturesOf(evidence);
  const caught = view && row.verdict === "unknown" && make("small", {}, `Caught by the view ${view.replace(/\([^:]*\)/g, "")}.`);
  if (pictures.length) {
    const strip = (items) => make("div", { className: "strip" }, items);
    const own = pictures.map(([caption, url]) => picture(url, caption));
    const others = nearest.map((other) => picture(other.preview, captionOf(other)));
    const legend = pictures[1]?.[0] === "where" && make("small", {}, "The colour shows where it differs from the known pictures. ");
    return [...(own.length > 1 ? [strip(own), strip(others)] : [strip([...own, ...others])]), legend, caught];
  }
  if (!Array.isArray(preview) && !isText(evidence)) return [compared(row, evidence), caught];
  const own = Array.isArray(preview) ? valuesOf(preview) : [preview.length > 240 && excerpt(preview, "the whole text")];
  return [...own, ...nearest.map((other) => excerpt(other.preview, captionOf(other))), caught];
}

function reasonOf(row) {
  const quote = row.verdict !== "unknown" && row.evidence?.quote;
  return [row.reason, quote && `nearest known: "${quote}"`].filter(Boolean).join("; ");
}

/** A p-value in words: so rare is it for a known input to look at least this strange. */
function rarity({ p_value }) {
  if (isBlank(p_value)) return "";
  const one = Number((1 / p_value).toPrecision(2));
  const words = p_value > 0.34 ? "common" : one > 1e6 ? "under 1 in a million" : `1 in ${count(Math.round(one))}`;
  return make("span", { title: `p-value: ${p_value.toPrecision(2)}` }, words);
}

function inputTable(place, { more = [], ...options }) {
  const columns = [
    { key: "id", label: "input", type: "input", show: inputCell, value: (row) => row.number ?? row.time ?? row.id },
    { key: "group", label: "group" },
    { key: "verdict", label: "verdict", type: "tag" },
    { key: "label", label: "label" },
    { key: "label_score", label: "likely wrong", type: "percent" },
    { key: "p_value", label: "how rare", type: "rare", show: rarity },
    { key: "prediction", label: "nearest class" },
    { key: "reason", label: "why", type: "prose", value: reasonOf, show: (row) => reasonOf(row).replace(/; (?![^(]*\))/g, ";\n") },
    ...more,
  ];
  return new Table(place, {
    choose: "verdict",
    keys: INPUT_KEYS,
    columns,
    words: (row) => [placeOf(row, [])[0], !picturesOf(row.evidence).length && JSON.stringify(row.evidence?.preview ?? "")].join("\n"),
    detail(row) {
      const evidence = row.evidence;
      if (!evidence || (isText(evidence) && !evidence.nearest.length && evidence.preview.length <= 240)) return null;
      return { title: evidence.nearest.length ? "Compare it with the nearest inputs" : "Show it", content: () => evidenceOf(row) };
    },
    startsOpen(row) {
      return row === (this.first ??= this.rows.find((each) => each.evidence)) && !picturesOf(row.evidence).length;
    },
    ...options,
  });
}

const tables = {};
for (const data of document.querySelectorAll("script[data-table]")) {
  const options = JSON.parse(data.textContent);
  const place = data.parentElement;
  tables[options.name] = options.columns ? new Table(place, options) : inputTable(place, options);
}
