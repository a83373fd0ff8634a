import { post } from "./api.js";
import { diff, isDiff } from "./diff.js";
import { attempts, button, fold, form, h } from "./dom.js";

/**
 * Draws a request with its preview, and the ways to answer it.
 * @param {Api["ApprovalRequested"]} request
 * @param {Child} [origin] It says where the request comes from.
 */
export function approvalCard(request, origin) {
  const { kind, tool, preview, grants = [], deadline } = request;
  const { problem, run } = attempts();
  const answer = (/** @type {Api["Answer"]} */ body) => run(() => post(`approvals/${encodeURIComponent(request.approval)}`, { ...body, by: "console" }));
  const heading = kind === "question" ? "The agent asks" : kind ? `${tool} needs a result` : `Allow ${tool}?`;
  const label = kind ? "Your answer" : "Reason to deny (optional)";
  const text = h("input", { "aria-label": label, placeholder: label, autocomplete: "off", required: Boolean(kind) });
  const deny = () => answer({ decision: "deny", reason: text.value });
  const controls = kind
    ? form(() => answer({ result: text.value }), text, h("button", { class: "primary" }, "Answer"), button("Decline", deny))
    : form(deny,
      button("Allow", () => answer({ decision: "allow" }), "primary"),
      grants.length > 0 && button("Allow for session", () => answer({ decision: "allow_session" })),
      text, h("button", { class: "danger" }, "Deny"));
  // The next card slides under the pointer, where the second click of a double would answer it unread.
  controls.addEventListener("click", (event) => {
    if (event.detail < 2) return;
    event.stopPropagation();
    event.preventDefault();
  }, { capture: true });
  return h("article", { class: "approval", "aria-label": heading },
    h("header", {}, h("h2", {}, heading), origin),
    kind !== "question" && h("p", { class: "muted" }, request.reason),
    kind === "question" ? h("p", { class: "verbatim" }, preview) : isDiff(preview, request.input) ? diff(preview) : h("pre", {}, preview),
    kind !== "question" && fold(h("summary", {}, "Arguments"), () => [h("pre", {}, JSON.stringify(request.input, null, 2))]),
    grants.length > 0 && h("p", { class: "muted grants" }, "For the session, this would allow ", ...grants.map((g) => h("code", {}, g))),
    deadline && h("p", { class: "muted" }, `Denied if there is no answer by ${new Date(deadline).toLocaleString()}.`),
    problem, controls);
}
