import { approvalCard } from "./approval.js";
import { composer } from "./composer.js";
import { diff, isDiff } from "./diff.js";
import { button, empty, fill, fold, h, keyed } from "./dom.js";
import { argument, duration, plural, sessionLink, subject } from "./format.js";
import { markdown } from "./markdown.js";

/** @import {Call, Item, Log} from "./log.js" */

const AT_ONCE = 60; // items; a long session opens as fast as a short one
const LIVE_LINES = 12;
const SHORT_CHANGE = 30; // lines, of a change that starts unfolded

/** @param {string} id @param {Log} log @param {AbortSignal} signal @returns {import("./session.js").View} */
export function transcriptView(id, log, signal) {
  /** @type {Map<number, boolean>} What the reader has opened or closed. */
  const opened = new Map();
  const items = h("div", { class: "items" });
  const queue = h("div", { class: "items" });
  const approvals = h("div", { class: "stack" });
  const activity = h("p", { class: "activity" });
  const blank = empty("What should the agent do?", "Send a prompt to start the first turn.");
  const prompt = composer(id, log);
  const showItems = keyed(items, (/** @type {Item} */ item) => `${item.id}.${item.version}`, (item) => render(item, opened));
  const showApprovals = keyed(approvals, (/** @type {Api["ApprovalRequested"]} */ a) => a.approval, (a) => approvalCard(a));
  const showQueue = keyed(queue, (/** @type {Api["InputQueuedEvent"]} */ q) => q.seq, (q) =>
    h("div", { class: "prompt queued" }, h("span", { class: "tag" }, q.delivery === "next_turn" ? "queued" : "steering"), q.text));

  let first = -1;
  const drawItems = () => {
    showItems([...log.items.slice(first), ...log.draft.values()]);
    earlier.hidden = first === 0;
  };
  const earlier = button("Show earlier", () => {
    const anchor = items.firstElementChild;
    const top = anchor?.getBoundingClientRect().top ?? 0;
    first = Math.max(0, first - 5 * AT_ONCE);
    drawItems();
    scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - top);
  }, "earlier");
  const page = document.documentElement;
  const toEnd = () => scrollTo(0, page.scrollHeight);
  const atEnd = () => page.scrollHeight - page.scrollTop - page.clientHeight < 60;
  const node = h("div", { class: "transcript" }, h("div", { class: "flow" }, earlier, blank, items, approvals, activity, queue), prompt.node);
  // A phone's keyboard resizes the page, and must not push the end out of sight.
  let wasAtEnd = true;
  addEventListener("scroll", () => (wasAtEnd = atEnd()), { signal });
  addEventListener("resize", () => wasAtEnd && node.isConnected && toEnd(), { signal });
  return {
    node,
    enter() {
      toEnd();
      if (document.activeElement?.tagName === "MAIN") prompt.focus();
    },
    draw(info) {
      const following = atEnd();
      if (first < 0) first = Math.max(0, log.items.length - AT_ONCE);
      drawItems();
      showApprovals(info.approvals ?? []);
      showQueue([...log.queue.values()]);
      blank.hidden = log.items.length > 0;
      const working = log.open && info.status === "running" && !info.approvals?.length;
      const doing = working ? log.progress || "Working" : "";
      if (activity.textContent !== doing) fill(activity, [doing]);
      prompt.draw(info);
      if (following) toEnd();
    },
  };
}

/** @param {Item} item @param {Map<number, boolean>} opened @returns {HTMLElement} */
function render(item, opened) {
  /** @param {Child[]} summary @param {() => Child[]} body @param {boolean} [open] */
  const folded = (summary, body, open) => {
    const head = h("summary", { id: `item-${item.id}`, click: () => opened.set(item.id, !details.open) }, ...summary);
    const details = fold(head, body, opened.get(item.id) ?? open);
    details.className = item.kind;
    return details;
  };
  switch (item.kind) {
    case "prompt": {
      const tags = [!item.turn && "steered", item.turn?.undone && "undone", item.images > 0 && plural(item.images, "image")];
      return h("div", { class: "prompt" }, ...tags.map((tag) => tag && h("span", { class: "tag" }, tag)), item.text);
    }
    case "text":
      return markdown(item.text);
    case "reasoning":
      return folded(["Reasoning"], () => [markdown(item.text)]);
    case "call":
      return plan(item) ?? folded(callSummary(item), () => callBody(item), startsOpen(item));
    default:
      return item.more ? folded([item.text], () => [h("pre", {}, item.more)]) : h("p", { class: item.kind === "error" ? "problem" : item.kind }, item.text);
  }
}

/** @param {Call} call */
function startsOpen(call) {
  if (call.state === "running") return call.text !== "";
  const lines = call.state === "ok" && change(call)?.patch.split("\n", SHORT_CHANGE + 1).length;
  return call.state === "error" || Boolean(lines && lines <= SHORT_CHANGE);
}

/** @param {Call} call */
function plan({ tool, input, state }) {
  /** @type {unknown} */
  const steps = Object(input).plan;
  if (tool !== "update_plan" || state !== "ok" || !Array.isArray(steps)) return undefined;
  return fill(h("ul", { class: "plan", "aria-label": "Plan" }), steps.map((step) => {
    const status = argument(step, "status");
    return h("li", { "data-step": status }, h("span", { role: "img", "aria-label": status }), argument(step, "step"));
  }));
}

/** @param {Call} call */
function callSummary({ tool, input, state, span }) {
  const outcome = state === "ok" ? span?.end !== undefined && duration(span.end - span.start) : state;
  return [h("strong", {}, tool), h("code", { class: "clip" }, subject(input)), h("span", { class: "outcome", "data-state": state }, outcome)];
}

/** @param {Call} call */
function callBody(call) {
  const output = call.state === "running" ? call.text.split("\n").slice(-LIVE_LINES).join("\n") : call.text;
  const report = call.state === "ok" && change(call) && !output.includes("\n") && output; // under its diff, a footnote
  return [
    callInput(call),
    call.child && h("p", {}, h("a", { href: sessionLink(call.child) }, "Open the subagent’s session")),
    output && !report && h("pre", {}, plain(output)),
    (report || call.answer) && h("p", { class: "aside" }, [report, call.answer].filter(Boolean).join(" ")),
  ];
}

/**
 * What a call does to a file. It is unplaced if only the arguments tell, which do not say where in the file.
 * @param {Call} call
 */
function change({ tool, input, preview = "", diff: hunks }) {
  if (hunks) return { patch: hunks.startsWith("--- ") ? hunks : `--- ${subject(input)}\n${hunks}` }; // A patch names its own files.
  if (isDiff(preview, input)) return { patch: preview };
  if (tool !== "edit" && tool !== "write") return undefined;
  const side = (/** @type {string} */ sign, /** @type {string} */ text) => (text ? text.replace(/\n$/, "").split("\n").map((line) => sign + line) : []);
  const [old, now] = [side("-", argument(input, "old_text")), side("+", argument(input, "new_text") || argument(input, "content"))];
  return { patch: [`--- ${subject(input)}`, `@@ -1,${old.length} +1,${now.length} @@`, ...old, ...now].join("\n"), unplaced: true };
}

/** @param {Call} call */
function callInput(call) {
  const changed = change(call);
  if (changed) return h("div", { class: changed.unplaced && "unplaced" }, diff(changed.patch));
  const { input } = call;
  const command = argument(input, "command");
  if (command && command === subject(input) && command.length <= 60) return undefined; // the summary has all of it
  return h("pre", { class: "muted" }, command ? `$ ${command}` : JSON.stringify(input, null, 2));
}

/**
 * A program's output as a terminal would end up showing it, without its colours.
 * @param {string} output
 */
function plain(output) {
  // eslint-disable-next-line no-control-regex -- these are escape sequences
  const lines = output.replace(/\x1b\[[0-9;]*[mK]/g, "").trimEnd().split(/\r?\n/);
  return lines.map((line) => line.slice(line.lastIndexOf("\r") + 1)).join("\n");
}
