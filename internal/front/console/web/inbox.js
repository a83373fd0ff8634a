import { get, poll, sessionPath } from "./api.js";
import { approvalCard } from "./approval.js";
import { empty, fill, h, keyed, message } from "./dom.js";
import { folder, sessionLink, title } from "./format.js";

/** @param {AbortSignal} signal */
export function inboxScreen(signal) {
  const list = h("div", { class: "stack" });
  const note = h("div", { role: "status" });
  const show = keyed(list, (/** @type {Api["ApprovalRequestedEvent"]} */ a) => a.approval, (a) => {
    const link = h("a", { href: sessionLink(a.session), class: "clip" }, a.session);
    const named = (/** @type {Api["Session"]} */ s) => fill(link, [`${folder(s.dir)} · ${title(s)}`]);
    get(sessionPath(a.session), signal).then(named, () => {}); // Without a title, the session's ID is shown.
    const time = new Date(a.time).toLocaleString(undefined, { weekday: "short", hour: "numeric", minute: "2-digit" });
    return approvalCard(a, h("span", { class: "origin" }, link, h("time", { datetime: a.time }, time)));
  });
  const say = keyed(note, (/** @type {HTMLElement} */ node) => node.textContent, (node) => node);
  poll(signal, 2000, async () => {
    /** @type {Api["ApprovalPage"]} */
    const { items, next } = await get("approvals?limit=25", signal);
    show(items);
    if (items.length === 0) say([empty("Nothing is waiting", "When an agent in any session needs an approval or an answer, it appears here.")]);
    else say(next ? [h("p", { class: "muted" }, "These are the oldest. More appear as you answer them.")] : []);
  }, (error) => say([h("p", { class: "problem" }, message(error))]));
  return { node: h("div", { class: "page" }, h("header", {}, h("h1", {}, "Inbox")), list, note) };
}
