// This file draws each turn's time as a waterfall.
import { button, empty, fill, fold, h, keyed, sized } from "./dom.js";
import { clip, duration, status } from "./format.js";

/** @import {Log, Turn} from "./log.js" */
/** @typedef {Omit<Row, "start" | "end"> & {start: number, end: number}} Span */

const KINDS = /** @type {const} */ ([["model", "Model"], ["tool", "Tools"], ["waiting", "Waiting"], ["overhead", "belay"]]);
const TURNS_AT_ONCE = 30;

/**
 * Gives the time that spans cover, counting once what ran in parallel.
 * @param {Span[]} spans They must be in the order of their starts.
 */
function covered(spans) {
  let [sum, reached] = [0, 0];
  for (const { start, end } of spans) {
    sum += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return sum;
}

/** The log does not say when a crash came, so the work that it cut has no length of its own. @param {Span[]} pieces */
const took = (pieces) => (covered(pieces) === 0 && /^(unknown|crashed)/.test(pieces[0]?.failure ?? "") ? "cut off" : duration(covered(pieces)));

/** @param {Turn} turn @param {boolean} latest @param {Map<number, boolean>} opened */
function waterfall(turn, latest, opened) {
  const rows = [...turn.groups.values()].flat();
  const now = turn.end ?? Math.max(Date.now(), Date.parse(rows.at(-1)?.start ?? "") || turn.start); // The browser's clock may be behind the server's.
  const spans = rows.map((row) => ({ ...row, start: Date.parse(row.start), end: Math.min(now, Date.parse(row.end ?? "") || now) })).sort((a, b) => a.start - b.start);
  // The log tells of a request only when the request is over.
  const reached = spans.reduce((last, span) => Math.max(last, span.end), turn.start);
  if (!turn.end && reached < now) spans.push({ id: "", kind: "model", label: "Step in progress", start: reached, end: now });
  const whole = Math.max(1, now - turn.start);
  const bar = (/** @type {Span} */ { kind, start, end }) => sized(h("i", { "data-kind": kind }), { from: (start - turn.start) / whole, size: (end - start) / whole });
  const totals = KINDS.map(([kind, label]) => h("span", { "data-kind": kind }, `${label} ${duration(covered(spans.filter((s) => s.kind === kind)))}`));
  const summary = h("summary", { id: `turn-${turn.number}`, click: () => opened.set(turn.number, !details.open) },
    h("strong", {}, `Turn ${turn.number}`), h("span", { class: "clip" }, clip(turn.prompt, 200)),
    turn.outcome !== "completed" && status(turn.outcome), h("span", { class: "figure" }, duration(whole)),
    h("span", { class: "legend" }, ...totals));
  const line = (/** @type {Span[]} */ pieces) => h("li", {},
    h("span", { class: "clip", title: pieces[0]?.label }, pieces[0]?.label), fill(h("span", { class: "track" }), pieces.map(bar)),
    h("span", { class: "figure muted" }, took(pieces)), pieces[0]?.failure && h("span", { class: "failure" }, pieces[0].failure));
  const details = fold(summary, () => [fill(h("ol", { class: "spans" }), [...Map.groupBy(spans, (span) => span.id).values()].map(line))], opened.get(turn.number) ?? latest);
  return details;
}

/** @param {Log} log @returns {import("./session.js").View} */
export function timelineView(log) {
  /** @type {Map<number, boolean>} */
  const opened = new Map();
  const list = h("div", { class: "stack timeline" });
  const blank = empty("No turns yet", "Each turn’s time appears here, split among the model, tools and waiting.");
  const version = (/** @type {Turn} */ turn) => (turn.end ? turn.number : `${turn.number}.${log.seq}.${Math.floor(Date.now() / 1000)}`);
  const show = keyed(list, version, (turn) => waterfall(turn, turn.number > log.turns.length - 3, opened));
  let most = TURNS_AT_ONCE;
  const more = button("Show earlier", () => ((most *= 2), draw()));
  const draw = () => {
    show(log.turns.slice(-most).reverse());
    blank.hidden = log.turns.length > 0;
    more.hidden = log.turns.length <= most;
  };
  return { node: h("div", { class: "page" }, blank, list, more), draw };
}
