import { get, poll, post } from "./api.js";
import { ask, button, empty, field, fill, h, keyed, message } from "./dom.js";
import { ago, count, dollars, folder, sessionLink, status, title } from "./format.js";

const PAGE = 50;
const MOST = 1000; // The API gives no more sessions at once.

export async function newSession() {
  // Without these lists a person can still type, and Create says what is wrong.
  const list = (/** @type {string} */ path) => get(path).then((page) => page.items, () => undefined);
  /** @type {[Api["Root"][] | undefined, Api["Summary"][] | undefined]} */
  const [roots, recent = []] = await Promise.all([list("roots"), list("sessions")]);
  if (document.querySelector("dialog")) return; // The first click of a double click has opened it.
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const rootless = roots?.length === 0;
  const dir = h("input", { ...plain, value: roots?.[0]?.dir, list: "folders", placeholder: "An empty workspace of its own", disabled: rootless });
  const model = h("input", { ...plain, placeholder: "The server’s", list: "models" });
  const choices = (/** @type {string} */ id, /** @type {string[]} */ values) => fill(h("datalist", { id }), [...new Set(values)].map((value) => h("option", { value })));
  const folders = choices("folders", [...(roots ?? []), ...recent].map((place) => place.dir));
  const models = choices("models", recent.map((s) => s.model));
  const hint = h("p", { class: "muted" }, rootless ? "To work in your own folders, start belay serve with --dir." : "Under a folder that the server was given with --dir, or none.");
  ask("New session", [field("Folder", dir), hint, field("Model", model), folders, models], "Create", async () => {
    /** @type {Api["Session"]} */
    const made = await post("sessions", { dir: dir.value.trim(), model: model.value.trim(), ask_user: true });
    location.hash = sessionLink(made.id);
  });
}

/** @param {Api["Summary"]} s */
function row(s) {
  const origin = s.task ? "subagent" : s.parent && "fork";
  return h("li", {}, h("a", { href: sessionLink(s.id), id: `row-${s.id}` },
    h("span", { class: "name" }, h("strong", { class: "clip" }, title(s)), h("span", { class: "muted clip" }, [origin, folder(s.dir), s.model].filter(Boolean).join(" · "))),
    status(s.status),
    h("span", { class: "figure muted wide" }, `${count(s.tokens)} tokens`),
    h("span", { class: "figure" }, dollars(s.cost)),
    h("time", { class: "figure muted wide", datetime: s.updated }, ago(s.updated))));
}

/** @param {AbortSignal} signal */
export function sessionsScreen(signal) {
  let limit = PAGE;
  let typing = 0;
  const search = h("input", { type: "search", "aria-label": "Search sessions", placeholder: "Search prompts and answers", maxlength: 200 });
  const list = h("ul", { class: "rows" });
  const note = h("div", { role: "status" });
  const more = button("Show more", () => ((limit = Math.min(2 * limit, MOST)), refresh()));
  more.hidden = true;
  const show = keyed(list, (/** @type {Api["Summary"]} */ s) => JSON.stringify(s) + ago(s.updated), row);
  const say = keyed(note, (/** @type {HTMLElement} */ node) => node.textContent, (node) => node);
  let searched = "";
  const load = async () => {
    const query = new URLSearchParams({ q: search.value.trim(), limit: String(limit) });
    if (query.get("q") && searched === String(query)) return; // A search reads much, so it is not repeated unasked.
    /** @type {Api["SummaryPage"]} */
    const { items, next } = await get(`sessions?${query}`, signal);
    searched = String(query);
    show(items);
    more.hidden = !next || limit === MOST;
    if (items.length > 0) say(next && more.hidden ? [h("p", { class: "muted" }, "Search to find older sessions.")] : []);
    else if (query.get("q")) say([empty("No session matches", "Search looks in prompts, answers, folders, models and IDs.")]);
    else say([empty("No sessions yet", "Start one here, or in a terminal, under a folder that the server was given with --dir.")]);
  };
  const refresh = poll(signal, 3000, load, (error) => say([h("p", { class: "problem" }, message(error))]));
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(refresh, 150);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    search.focus();
  }, { signal });
  const header = h("header", {}, h("h1", {}, "Sessions"), search, button("New session", newSession, "primary"));
  return { node: h("div", { class: "page" }, header, list, note, more) };
}
