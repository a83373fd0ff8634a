// This file draws one session: its header, and three views of its log.
import { Refusal, follow, get, poll, post, server, sessionPath } from "./api.js";
import { changesView } from "./changes.js";
import { attempts, button, empty, fill, h, message } from "./dom.js";
import { count, dollars, folder, sessionLink, status, title } from "./format.js";
import { Log } from "./log.js";
import { timelineView } from "./timeline.js";
import { transcriptView } from "./transcript.js";

/** @typedef {{node: HTMLElement, draw: (info: Api["Session"]) => void, enter?: () => void}} View */

/** @param {string} id @param {AbortSignal} signal */
export function sessionScreen(id, signal) {
  const log = new Log();
  const tabs = [
    { tab: "", label: "Transcript", view: transcriptView(id, log, signal) },
    { tab: "changes", label: "Changes", view: changesView(id, log, signal) },
    { tab: "timeline", label: "Timeline", view: timelineView(log) },
  ].map((t) => ({ ...t, link: h("a", { href: sessionLink(id, t.tab) }, t.label) }));
  const head = header(id, tabs.map((t) => t.link));
  const body = h("div", { class: "view" }, h("p", { class: "muted loading" }, "Loading…"));
  const node = h("div", { class: "session" }, head.node, body);

  /** @type {Api["Session"] | undefined} */
  let info;
  let [chosen, opened, scheduled, stale] = ["", false, false, true];
  const draw = () => {
    scheduled = false;
    if (!info || signal.aborted) return;
    head.draw(info);
    // The replay is drawn once, at its end.
    if (!(opened ||= log.seq >= info.seq)) return;
    const current = tabs.find((t) => t.tab === chosen) ?? tabs[0];
    if (!current) return;
    const entering = !current.view.node.isConnected;
    if (entering) fill(body, [current.view.node]);
    for (const t of tabs) t.link.ariaCurrent = t === current ? "page" : null;
    current.view.draw(info);
    if (entering) (current.view.enter ?? (() => scrollTo(0, 0)))();
  };
  const redraw = () => {
    if (!scheduled) requestAnimationFrame(draw);
    scheduled = true;
  };
  const failed = (/** @type {unknown} */ error) => {
    if (error instanceof Refusal) fill(node, [h("div", { class: "page", role: "alert" }, empty("This session cannot be shown", message(error)))]);
    else head.fail(error);
  };

  // A crash, and what a subagent waits for, leave no event in this log.
  server.addEventListener("changed", () => (stale = true), { signal });
  const refresh = poll(signal, 3000, async () => {
    // What was read as the turn ended may be behind the log, with no event to come.
    const moving = log.open || !info || info.seq < log.seq || info.status === "running";
    if (!stale && (!moving || document.hidden)) return;
    stale = false;
    info = await get(sessionPath(id), signal);
    head.fail(undefined);
    redraw();
  }, (error) => ((stale = true), failed(error)));
  follow(id, signal, {
    connected: () => log.rejoin(),
    update(u) {
      log.apply(u);
      redraw();
      if (!u.seq || !info || u.seq <= info.seq || !/^(turn|approval|session)\./.test(u.type)) return;
      stale = true;
      refresh();
    },
  }).catch(failed);
  return { node, show: (/** @type {string} */ tab) => ((chosen = tab), redraw()) };
}

/** @param {string} id @param {HTMLElement[]} links */
function header(id, links) {
  const { problem, run } = attempts();
  const trouble = h("p", { class: "problem", role: "alert" });
  const heading = h("h1", { class: "clip" }, id);
  const state = h("span", { role: "status" });
  const facts = h("p", { class: "facts muted clip" });
  const resume = button("Resume", () => run(() => post(`${sessionPath(id)}/resume`)));
  resume.hidden = true;
  let drawn = {};
  return {
    node: h("header", {},
      h("div", { class: "title" }, h("a", { class: "back", href: "#/sessions", "aria-label": "All sessions" }), heading, state, resume),
      h("div", { class: "under" }, h("nav", { class: "tabs", "aria-label": "Session" }, ...links), facts),
      problem, trouble),
    fail: (/** @type {unknown} */ error) => fill(trouble, [Boolean(error) && !document.querySelector(".connection")?.textContent && message(error)]),
    /** @param {Api["Session"]} s */
    draw(s) {
      if (s === drawn) return;
      drawn = s;
      const now = s.approvals?.length ? "waiting" : s.status;
      fill(heading, [title(s)]);
      if (state.textContent !== now) fill(state, [status(now)]);
      const parent = s.parent && h("a", { href: sessionLink(s.parent), id: "parent" }, s.task ? "Subagent" : "Fork");
      const text = [folder(s.dir), s.settings.agent || s.model, `${count(s.tokens)} tokens`, dollars(s.cost)].join(" · ");
      if (!facts.textContent?.endsWith(text)) fill(facts, [parent, parent && " · ", text]).title = s.dir;
      resume.hidden = Boolean(s.task) || (now !== "crashed" && now !== "parked");
      if (s.missing_secrets?.length) fill(problem, [`This session waits for its secrets to be sent again: ${s.missing_secrets.join(", ")}.`]);
    },
  };
}
