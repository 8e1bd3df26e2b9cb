const byId = (id) => document.getElementById(id);
const form = byId("try");
// A request holds so many files, and so many bytes of them, well within the service's limits.
const MOST_FILES = 16, MOST_BYTES = 16e6;
const POLL_MS = 3000, SILENT_MS = 15_000, SCORING_MS = 600_000;
const SILENT = "The service does not answer. Is it still running?";

async function call(route, { controller = new AbortController(), wait = SILENT_MS, json, ...options } = {}) {
  // No other site can add a header, so this one shows who asks, even through a proxy.
  const headers = { "X-Requested-With": "oodit", ...(json && { "Content-Type": "application/json" }) };
  const timer = setTimeout(() => controller.abort(SILENT), wait);
  let response, text;
  try {
    // Without any password that the page's own address holds, which fetch refuses.
    const url = new URL(route, location.origin + location.pathname);
    response = await fetch(url, { body: json && JSON.stringify(json), ...options, headers, signal: controller.signal });
    text = await response.text();
  } catch {
    throw new Error(controller.signal.reason ?? SILENT);
  } finally {
    clearTimeout(timer);
  }
  const content = response.headers.get("Content-Type")?.includes("json") && text ? JSON.parse(text) : {};
  if (response.ok) return content;
  const detail = typeof content.detail === "string" ? content.detail : `The service answered ${response.status}.`;
  throw Object.assign(new Error(detail), { status: response.status });
}

function say(id, text, isError = false) {
  byId(id).textContent = text;
  byId(id).classList.toggle("error", isError);
}

// Marks. They go by an input's content, so each input has one, in whichever table it stands.

let marks = {}, markings = 0;

function markButtons(row) {
  if (!row.key) return "";
  const problem = make("small", { className: "error", role: "alert" });
  const buttons = ["fine", "bad"].map((mark) => {
    const onclick = () => setMarks([row], marks[row.key] === mark ? null : mark, problem);
    const button = make("button", { type: "button", ariaPressed: marks[row.key] === mark, onclick }, `It is ${mark}`);
    Object.assign(button.dataset, { key: row.key, mark });
    return button;
  });
  return make("div", { className: "marks", role: "group", ariaLabel: "Mark this input" }, buttons, problem);
}

async function setMarks(rows, mark, problem) {
  problem.textContent = "";
  markings += 1;
  try {
    for (const request of new Set(rows.map((row) => row.request))) {
      const keys = rows.filter((row) => row.request === request).map((row) => row.key);
      const send = () => call("marks", { method: "POST", json: { keys, mark } });
      // The service may have let a tried input go, or have been restarted. The page still has it.
      await send().catch((error) => (error.status === 404 && request ? post(request).then(send) : Promise.reject(error)));
      const changed = { ...marks, ...Object.fromEntries(keys.map((key) => [key, mark])) };
      markings += 1;
      await showMarks(Object.fromEntries(Object.entries(changed).filter(([, each]) => each)));
    }
  } catch (error) {
    problem.textContent = error.message;
  }
}

async function showMarks(latest) {
  const isSame = JSON.stringify(latest) === JSON.stringify(marks);
  marks = latest;
  if (isSame || !byId("marks")) return;
  for (const button of document.querySelectorAll("[data-mark]")) button.ariaPressed = marks[button.dataset.key] === button.dataset.mark;
  for (const row of [...results.rows, ...flags.rows]) row.mark = marks[row.key];
  const given = { fine: "--known fine.jsonl", bad: "--unknown bad.jsonl" };
  const sizes = Object.keys(given).map((mark) => (byId(mark).textContent = Object.values(marks).filter((each) => each === mark).length));
  byId("command").textContent = `oodit update MODEL ${Object.values(given).filter((_, at) => sizes[at]).join(" ")} -o NEW_MODEL`;
  byId("feedback").hidden = !sizes.some(Boolean);
  const old = new Map(marked.rows.map((row) => [row.key, row]));
  const rows = Object.keys(marks).every((key) => old.has(key)) ? marked.rows : await call("marks");
  marked.setRows(rows.filter((row) => marks[row.key]).map((row) => Object.assign(old.get(row.key) ?? row, { mark: marks[row.key] })));
}

function markable(id, options) {
  const problem = make("small", { className: "error", role: "alert" });
  const all = (mark) => {
    const onclick = () => {
      const rows = table.view.filter((row) => row.key && row.verdict === "unknown");
      if (!rows.length) problem.textContent = "None of these rows is a flag that can be marked.";
      else if (confirm(`Mark ${counted(rows.length, "flag")} as ${mark}? That is all which match the filter, on every page.`)) setMarks(rows, mark, problem);
    };
    return make("button", { type: "button", onclick }, `Mark these flags as ${mark}`);
  };
  const column = { key: "mark", label: "mark", type: "buttons", show: markButtons, value: (row) => row.key && (marks[row.key] ?? "none") };
  const tools = make("div", { className: "marks all" }, all("fine"), all("bad"), problem);
  const table = inputTable(byId(id) ?? make("div"), { name: id, tools, ...options, more: [...(options.more ?? []), column] });
  return table;
}

const received = { key: "received", label: "came at", type: "when", show: (row) => row.received && new Date(1000 * row.received).toLocaleString(undefined, { dateStyle: "short", timeStyle: "medium" }) };
const results = markable("results", {});
const flags = markable("flags", { more: [received], empty: "Nothing has been flagged yet.", startsOpen: null });
const marked = markable("marks", { choose: "mark", empty: "Nothing is marked yet.", startsOpen: null, tools: null });
const events = new Table(byId("events") ?? make("div"), {
  name: "events", choose: "event", empty: "There has been no event yet.",
  keys: ["event", "episode", "series", "start", "end", "column", "reason", "text"],
  columns: [{ key: "event", label: "event", type: "tag" }, { key: "episode", label: "episode", type: "count" }, { key: "text", label: "what happened", type: "prose" }],
});

byId("clear")?.addEventListener("click", () => {
  const rows = Object.keys(marks).map((key) => ({ key }));
  if (confirm(`Take the marks off ${counted(rows.length, "input")}? Download them first if you need them.`)) setMarks(rows, null, byId("marking"));
});

// Trials. What comes while the page is busy joins the batch in hand.

let batch = { requests: [], done: 0, notes: new Set() }, running = null;

function post(request, controller) {
  const body = request.files && new FormData();
  for (const [name, file] of request.files ?? []) body.append("files", file, name);
  const sent = body ? { body } : { json: { inputs: [request.input] } };
  return call(`try?${new URLSearchParams({ alpha: batch.alpha })}`, { method: "POST", controller, wait: SCORING_MS, ...sent });
}

async function score(requests, notes = []) {
  if (!byId("alpha").reportValidity()) return;
  const joins = running !== null;
  if (!joins) batch = { requests: [], done: 0, notes: new Set(), rows: [], alpha: byId("alpha").value };
  batch.requests.push(...requests);
  notes.forEach((note) => batch.notes.add(note));
  if (joins) return showProgress();
  running = new AbortController();
  form.ariaBusy = "true";
  byId("stop").hidden = false;
  let failure = null;
  for (; batch.done < batch.requests.length && !failure; batch.done += !failure) {
    showProgress();
    failure = await scoreOne(batch.requests[batch.done]);
  }
  [running, form.ariaBusy, byId("stop").hidden] = [null, null, true];
  if (!failure) {
    say("status", summary());
    return rescore();
  }
  const left = batch.requests.slice(batch.done).reduce((sum, request) => sum + (request.files?.length ?? 0), 0);
  const kept = batch.done ? ` So far, ${summary()}` : results.rows.length ? " The results below are the earlier ones." : "";
  say("status", `${failure}${left ? ` Not scored: ${counted(left, "file")}.` : ""}${kept}`, true);
}

/** Gives why the batch cannot go on, or nothing. */
async function scoreOne(request) {
  let rows;
  try {
    const reply = await post(request, running);
    rows = asRows(reply.rows);
    batch.chance = reply.chance;
    reply.warnings.forEach((warning) => batch.notes.add(warning));
  } catch (error) {
    if (!request.files || error.status !== 413) return error.message;
    rows = request.files.map(([name]) => ({ id: name, verdict: "unreadable", reason: error.message }));
  }
  for (const row of rows) Object.assign(row, { request, mark: marks[row.key] }, request.files ? {} : { id: "what you typed" });
  const rank = (row) => (row.verdict === "unreadable" ? Number.MAX_VALUE : row.score);
  batch.rows = batch.rows.concat(rows).sort((a, b) => rank(b) - rank(a));
  const bare = batch.rows.filter((row) => !row.evidence && row.verdict !== "unreadable").length;
  const cut = bare && `Of a long file, only the strangest rows can be opened and marked. ${count(bare)} others have only their verdict and reason.`;
  byId("notes").replaceChildren(...[...batch.notes, cut].filter(Boolean).map((note) => make("p", { className: "caution" }, note)));
  results.first = null;
  results.tools.hidden = batch.rows.filter((row) => row.key && row.verdict === "unknown").length < 2;
  results.setRows(batch.rows, batch.done === 0);
  byId("legend").hidden = false;
  if (!batch.done && byId("results").getBoundingClientRect().top > innerHeight - 200) byId("status").scrollIntoView();
  return null;
}

function showProgress() {
  const total = batch.requests.length;
  say("status", total > 1 ? `Scoring part ${batch.done + 1} of ${total}\u2026` : "Scoring\u2026");
}

function summary() {
  const sizes = ["unknown", "ambiguous", "known", "unreadable"].map((verdict) => [verdict, batch.rows.filter((row) => row.verdict === verdict).length]);
  const tally = sizes.filter(([, size]) => size).map(([verdict, size]) => `${count(size)} ${verdict}`).join(", ");
  const readable = batch.rows.length - sizes[3][1];
  const chance = readable >= 20 ? ` Chance alone would flag about ${count(Math.round(batch.chance * readable))}.` : "";
  return `${counted(batch.rows.length, "input")}${tally && ": "}${tally}.${chance}`;
}

/** A new rate is tried on the inputs in hand. */
function rescore() {
  if (!running && batch.requests.length && byId("alpha").value !== batch.alpha) score(batch.requests);
}

function scoreFiles(files, notes = []) {
  const requests = [];
  let size = Infinity;
  for (const [name, file] of files) {
    // A table may be too long for the service, which must then refuse no other file.
    const bytes = /\.(csv|tsv|txt|json|jsonl|ndjson)$/i.test(name) ? MOST_BYTES : file.size;
    if (size + bytes > MOST_BYTES || requests.at(-1).files.length === MOST_FILES) [size] = [0, requests.push({ files: [] })];
    requests.at(-1).files.push([name, file]);
    size += bytes;
  }
  if (requests.length) score(requests, notes);
  else say("status", "There is no file in that.", true);
}

const promised = (start) => new Promise(start);

/** As [name, file], with those in folders at any depth. A folder's hidden files go to `hidden`. */
async function filesUnder(entry, hidden) {
  const name = entry.fullPath.slice(1);
  if (name.includes("/") && entry.name.startsWith(".")) return (hidden.push(name), []);
  if (entry.isFile) return [[name, await promised((done, fail) => entry.file(done, fail))]];
  const reader = entry.createReader(), entries = [], files = [];
  // Each call gives at most a hundred.
  for (let some; (some = await promised((done, fail) => reader.readEntries(done, fail))).length; ) entries.push(...some);
  for (const each of entries.sort((a, b) => a.name.localeCompare(b.name))) files.push(await filesUnder(each, hidden));
  return files.flat();
}

async function scoreDrop(transfer) {
  const hidden = [];
  const items = [...transfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  try {
    const files = await Promise.all(items.map(([entry, file]) => (entry ? filesUnder(entry, hidden) : [[file.name, file]])));
    scoreFiles(files.flat(), hidden.length ? [`Passing over ${counted(hidden.length, "hidden file")}, such as ${hidden[0]}.`] : []);
  } catch (error) {
    say("status", `That cannot be read: ${error.message}`, true);
  }
}

function cellOf(field) {
  if (field.type !== "file" || !field.files.length) return field.value || null;
  return promised((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(field.files[0]);
  });
}

async function typedInput() {
  if (form.dataset.form === "object") {
    const cells = [];
    for (const field of form.querySelectorAll("[data-column]")) {
      cells.push([field.dataset.column, await cellOf(field)]);
    }
    if (cells.every(([, cell]) => cell === null)) throw new Error("Fill in the row first.");
    return Object.fromEntries(cells);
  }
  const text = byId("typed")?.value ?? "";
  if (!text.trim()) throw new Error("There is nothing to score yet.");
  return form.dataset.form === "array" ? text.split(/[\s,;[\]]+/).filter(Boolean).map(Number) : text;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  typedInput().then((input) => score([{ input }]), (error) => say("status", error.message, true));
});
byId("alpha").addEventListener("change", rescore);
byId("alpha").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (batch.requests.length) rescore();
  else if (form.querySelector("button.main")) form.requestSubmit();
});
byId("stop").addEventListener("click", () => running?.abort("Stopped."));
byId("files").addEventListener("change", ({ target }) => {
  if (target.files.length) scoreFiles([...target.files].map((file) => [file.name, file]));
  target.value = "";
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (event.target.matches?.("[data-column][type=file]") || !event.dataTransfer.files.length) return;
  event.preventDefault();
  scoreDrop(event.dataTransfer);
});

// The traffic.

const fragments = new Map();
let run = "", silences = 0;

function showFragment(id, html) {
  if (fragments.get(id) !== html) byId(id).innerHTML = html; // the server has escaped it
  fragments.set(id, html);
}

function showFlags(recent) {
  const { new: added, oldest, count: total } = recent.flags;
  const kept = recent.run === run ? flags.rows.filter((row) => row.number >= oldest) : [];
  for (const row of added) row.mark = recent.marks[row.key];
  if (added.length || kept.length < flags.rows.length) flags.setRows([...added.reverse(), ...kept]);
  flags.tools.hidden = flags.rows.filter((row) => row.key).length < 2;
  if (!byId("dropped")) return;
  byId("dropped").hidden = total <= flags.rows.length;
  say("kept", `${count(flags.rows.length)} of ${count(total)}`);
}

async function refresh() {
  const before = markings;
  try {
    const recent = await call(`recent?${new URLSearchParams({ run, after: flags.rows[0]?.number ?? 0, event: events.rows[0]?.id ?? "" })}`);
    showFragment("standing", recent.standing);
    showFragment("traffic", recent.traffic);
    if (recent.events) events.setRows(recent.events);
    showFlags(recent);
    [run, silences] = [recent.run, 0];
    if (before === markings) await showMarks(recent.marks); // or else they are older than a click
  } catch (error) {
    // An old all-clear must not stand.
    fragments.delete("standing");
    const words = [make("h2", { id: "offline" }, error.message), make("p", {}, "What is shown below may be old.")];
    byId("standing").replaceChildren(make("section", { className: "card verdict alarm", role: "alert" }, words));
    if ((silences += 1) > 1 && error.message === SILENT) running?.abort(SILENT);
  }
}

(async function poll() {
  if (!document.hidden || running) await refresh();
  setTimeout(poll, POLL_MS);
})();
