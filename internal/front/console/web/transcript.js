import { approvalCard } from "./approval.js";
import { composer } from "./composer.js";
import { diff, isDiff } from "./diff.js";
import { button, empty, fill, fold, h, keyed } from "./dom.js";
import { clip, count, dollars, duration, plural, sessionLink, tokens } from "./format.js";
import { markdown } from "./markdown.js";

/** @import {Log} from "./log.js" */

const AT_ONCE = 60; // Only so many items are drawn at first, so that a long session opens as fast as a short one.
const LIVE_LINES = 12;
const SHORT_CHANGE = 30; // A change of up to so many lines starts unfolded.

/** @param {string} id @param {Log} log @param {AbortSignal} signal @returns {import("./session.js").View} */
export function transcriptView(id, log, signal) {
  /** @type {Map<string, boolean>} The reader has opened or closed these items. */
  const opened = new Map();
  const items = h("div", { class: "items" });
  const queue = h("div", { class: "items" });
  const approvals = h("div", { class: "stack" });
  const activity = h("p", { class: "activity" });
  const blank = empty("What should the agent do?", "Send a prompt to start the first turn.");
  const prompt = composer(id, log);
  const showItems = keyed(items, (/** @type {Item} */ item) => `${item.id}.${item.version}`, (item) => render(item, log, opened));
  const showApprovals = keyed(approvals, (/** @type {Api["ApprovalRequested"]} */ a) => a.approval, (a) => approvalCard(a));
  const showQueue = keyed(queue, (/** @type {Item} */ q) => q.id, (q) =>
    h("div", { class: "prompt queued" }, h("span", { class: "tag" }, q.prompt?.delivery === "next_turn" ? "queued" : "steering"), q.text));

  let first = -1;
  const drawItems = () => {
    showItems(log.items.slice(first));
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

const DECIDED = /** @type {Record<string, string>} */ ({
  allow: "Allowed", allow_session: "Allowed for the session", allow_project: "Allowed for the project", deny: "Denied", timeout: "Timed out", cancelled: "Cancelled",
});

/** @param {Item} item @param {Log} log @param {Map<string, boolean>} opened @returns {HTMLElement} */
function render(item, log, opened) {
  const { text = "", prompt, call, ending } = item;
  /** @param {string} style @param {Child[]} summary @param {() => Child[]} body @param {boolean} [open] */
  const folded = (style, summary, body, open) => {
    const head = h("summary", { id: `item-${item.id}`, click: () => opened.set(item.id, !details.open) }, ...summary);
    const details = fold(head, body, opened.get(item.id) ?? open);
    details.className = style;
    return details;
  };
  if (prompt?.withdrawn) return h("p", { class: "note" }, "Queued input was dropped");
  if (prompt) {
    const tags = [prompt.steering ? "steered" : log.undone.has(item.turn) && "undone", prompt.images && plural(prompt.images.length, "image")];
    return h("div", { class: "prompt" }, ...tags.map((tag) => tag && h("span", { class: "tag" }, tag)), text);
  }
  if (call) return plan(call) ?? folded("call", callSummary(item, call), () => callBody(item, call), startsOpen(item, call));
  if (ending) return h("div", {}, ending.outcome === "failed" && h("p", { class: "problem" }, ending.error || ending.reason), footer(item, ending));
  if (item.kind === "text") return markdown(text);
  if (item.kind === "reasoning") return folded("reasoning", ["Reasoning"], () => [markdown(text)]);
  if (item.notice?.detail) return folded("note", [text], () => [h("pre", {}, item.notice?.detail)]);
  return h("p", { class: "note" }, item.kind === "arguments" ? `Preparing ${text}…` : text);
}

/** @param {Item} item */
function took({ start = "", end = "" }) {
  return duration(Date.parse(end) - Date.parse(start));
}

/** @param {Item} item @param {Api["TurnFinishedEvent"]} ending */
function footer(item, { turn, outcome, reason, usage }) {
  const how = outcome === "completed" ? `Turn ${turn}` : `Turn ${turn} ${outcome} (${reason.replaceAll("_", " ")})`;
  const used = tokens(usage) > 0 ? [`${count(tokens(usage))} tokens`, dollars(usage.cost)] : [];
  return h("p", { class: "ending" }, [how, took(item), ...used].join(" · "));
}

/** @param {Item} item @param {Call} call */
function startsOpen(item, call) {
  if (!call.result) return Boolean(item.text);
  const lines = call.result.status === "ok" && change(call)?.patch.split("\n", SHORT_CHANGE + 1).length;
  return call.result.status === "error" || Boolean(lines && lines <= SHORT_CHANGE);
}

/** @param {Call} call */
function plan({ display, result }) {
  if (!display.plan?.plan || result?.status !== "ok") return undefined;
  return fill(h("ul", { class: "plan", "aria-label": "Plan" }), display.plan.plan.map(({ step, status }) =>
    h("li", { "data-step": status }, h("span", { role: "img", "aria-label": status }), step)));
}

/** @param {Item} item @param {Call} call */
function callSummary(item, { tool, display, request, answer, result }) {
  const unanswered = request && !answer;
  const state = result?.status ?? (unanswered ? "waiting" : item.start ? "running" : "pending");
  const outcome = h("span", { class: "outcome", "data-state": state }, state === "ok" ? took(item) : state);
  return [h("strong", {}, tool), h("code", { class: "clip" }, clip(display.subject, 200)), outcome];
}

/** @param {Item} item @param {Call} call */
function callBody({ text = "" }, call) {
  const { answer: a, result } = call;
  const output = result?.output ?? text.split("\n").slice(-LIVE_LINES).join("\n");
  const footnote = result?.status === "ok" && change(call) && !output.includes("\n") && output;
  const answer = a && `${DECIDED[a.decision] ?? a.decision}${a.by && ` by ${a.by}`}${a.reason ? `: ${a.reason}` : ""}`;
  return [
    callInput(call),
    call.child && h("p", {}, h("a", { href: sessionLink(call.child) }, "Open the subagent’s session")),
    output && !footnote && h("pre", {}, plain(output)),
    (footnote || answer) && h("p", { class: "aside" }, [footnote, answer].filter(Boolean).join(" ")),
  ];
}

/**
 * Gives what a call does to files. The change is unplaced if it comes from the arguments, which do not say where in a file it is.
 * @param {Call} call
 */
function change({ display, request, result }) {
  if (result?.diff) return { patch: result.diff.startsWith("--- ") ? result.diff : `--- ${display.subject}\n${result.diff}` }; // A patch names its own files.
  if (request && isDiff(request.preview ?? "", request.input)) return { patch: request.preview ?? "" };
  const side = (/** @type {string} */ sign, text = "") => (text ? text.replace(/\n$/, "").split("\n").map((line) => sign + line) : []);
  const lines = display.edits?.flatMap((edit) => {
    const [old, now] = [side("-", edit.old), side("+", edit.new)];
    return [`--- ${edit.path}`, `@@ -1,${old.length} +1,${now.length} @@`, ...old, ...now];
  });
  return lines && { patch: lines.join("\n"), unplaced: true };
}

/** @param {Call} call */
function callInput(call) {
  const changed = change(call);
  if (changed) return h("div", { class: changed.unplaced && "unplaced" }, diff(changed.patch));
  const { command } = Object(call.input);
  if (command === call.display.subject && command.length <= 60) return undefined; // The summary has all of the command.
  return h("pre", { class: "muted" }, typeof command === "string" && command ? `$ ${command}` : JSON.stringify(call.input, null, 2));
}

/**
 * Gives a program's output as a terminal would end up showing it, without its colours.
 * @param {string} output
 */
function plain(output) {
  // eslint-disable-next-line no-control-regex -- these are escape sequences
  const lines = output.replace(/\x1b\[[0-9;]*[mK]/g, "").trimEnd().split(/\r?\n/);
  return lines.map((line) => line.slice(line.lastIndexOf("\r") + 1)).join("\n");
}
