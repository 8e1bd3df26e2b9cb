"use strict";
const byId = (id) => document.getElementById(id);
const form = byId("try");
const shown = new Map();
let isBusy = false;

async function call(route, options = {}) {
  let response;
  // No other site can add a header, so this one shows who asks, even through a proxy.
  const headers = { ...options.headers, "X-Requested-With": "oodit" };
  try {
    // Without any password that the page's own address holds, which fetch refuses.
    response = await fetch(new URL(route, location.origin + location.pathname), { ...options, headers });
  } catch {
    throw new Error("The service does not answer. Is it still running?");
  }
  const content = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(content.detail ?? `The service answered ${response.status}.`);
  return content;
}

function say(id, text, isError = false) {
  byId(id).textContent = text;
  byId(id).classList.toggle("error", isError);
}

async function score(request) {
  if (isBusy) return;
  isBusy = true;
  form.setAttribute("aria-busy", "true");
  say("status", "Scoring\u2026");
  byId("results").replaceChildren();
  try {
    const query = new URLSearchParams({ cards: 1, alpha: byId("alpha").value });
    const reply = await call(`score?${query}`, { method: "POST", ...(await request()) });
    byId("results").innerHTML = reply.html; // the server has escaped all that came from users
    const summary = byId("results").firstElementChild;
    say("status", summary.textContent);
    summary.remove();
    refresh();
  } catch (error) {
    say("status", error.message, true);
  } finally {
    isBusy = false;
    form.removeAttribute("aria-busy");
  }
}

function cellOf(field) {
  if (field.type !== "file" || !field.files.length) return field.value || null;
  return new Promise((resolve, reject) => {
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

function scoreFiles(files) {
  const body = new FormData();
  for (const file of files) body.append("files", file);
  if (files.length) score(async () => ({ body }));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  score(async () => ({
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ inputs: [await typedInput()] }),
  }));
});
byId("files").addEventListener("change", (event) => {
  scoreFiles(event.target.files);
  event.target.value = "";
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (event.target.matches?.("[data-column]") || !event.dataTransfer.files.length) return;
  event.preventDefault();
  scoreFiles(event.dataTransfer.files);
});

document.addEventListener("click", async ({ target }) => {
  const number = target.closest("[data-flag]")?.dataset.flag;
  if (!target.dataset.mark && target.id !== "clear") return;
  const mark = target.getAttribute("aria-pressed") === "false" ? target.dataset.mark : "none";
  try {
    await (number
      ? call(`flags/${number}/${mark}`, { method: "POST" })
      : call("feedback", { method: "DELETE" }));
    const buttons = number ? `[data-flag="${number}"] button` : "[data-mark]";
    for (const button of document.querySelectorAll(buttons)) {
      button.setAttribute("aria-pressed", button.dataset.mark === mark);
    }
    say("marking", "");
    refresh();
  } catch (error) {
    say("marking", error.message, true);
    byId("marking").scrollIntoView({ block: "nearest" });
  }
});

function show(id, html) {
  // What a person is using is not replaced under their hands.
  const place = byId(id);
  if (!place || shown.get(id) === html || place.matches(":focus-within")) return;
  shown.set(id, html);
  place.innerHTML = html;
}

async function refresh() {
  try {
    const recent = await call("recent");
    show("traffic", recent.traffic);
    show("watch", recent.watch);
    show("flags", recent.flags);
    if (byId("feedback")) {
      for (const mark of ["fine", "bad"]) byId(mark).textContent = recent[mark];
      const given = [recent.fine && "--known fine.jsonl", recent.bad && "--unknown bad.jsonl"];
      byId("command").textContent = `oodit update MODEL ${given.filter(Boolean).join(" ")} -o NEW_MODEL`;
      byId("feedback").hidden = !recent.fine && !recent.bad;
    }
    byId("offline").hidden = true;
  } catch (error) {
    byId("offline").textContent = `${error.message} What is shown below may be old.`;
    byId("offline").hidden = false;
  }
}

refresh();
setInterval(() => document.hidden || refresh(), 3000);
