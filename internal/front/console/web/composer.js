import { post, sessionPath } from "./api.js";
import { attempts, button, form, h } from "./dom.js";

/** @type {Map<string, string>} This map has, for each session, what has been typed and not sent. */
const unsent = new Map();

/** @param {string} id @param {import("./log.js").Log} log */
export function composer(id, log) {
  const sending = attempts();
  const stopping = attempts();
  const touch = matchMedia("(pointer: coarse)").matches;
  const text = h("textarea", { "aria-label": "Prompt", rows: 1 });
  text.value = unsent.get(id) ?? "";
  const delivery = h("select", { "aria-label": "When to deliver" },
    h("option", { value: "next_step" }, "After this step"), h("option", { value: "now" }, "Right now"), h("option", { value: "next_turn" }, "As next turn"));

  // Sending the same text again after a lost answer must not start a second turn.
  let last = { text: "", key: "" };
  const send = () => sending.run(async () => {
    const sent = text.value;
    if (!sent.trim()) return;
    if (last.text !== sent) last = { text: sent, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    await post(`${sessionPath(id)}/prompts`, { text: sent, delivery: log.open ? delivery.value : "next_turn" }, { "Idempotency-Key": last.key });
    last = { text: "", key: "" };
    if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
    unsent.set(id, text.value);
    scrollTo(0, document.documentElement.scrollHeight);
  });
  const cancel = () => stopping.run(() => post(`${sessionPath(id)}/cancel`));
  const stop = button("Stop", () => (cancel(), focus()), "danger");
  const focus = () => touch || text.focus({ preventScroll: true });

  text.addEventListener("input", () => unsent.set(id, text.value));
  text.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape" && log.open) cancel();
    if (event.key === "Enter" && !event.shiftKey && !touch) {
      event.preventDefault();
      send();
    }
  });
  const hint = h("span", { class: "muted hint" });
  const box = form(send, text, h("div", { class: "actions" }, hint, delivery, stop, h("button", { class: "primary" }, "Send")));
  const node = h("div", { class: "composer" }, sending.problem, stopping.problem, box);
  return {
    node,
    focus,
    /** @param {Api["Session"]} info */
    draw(info) {
      node.hidden = Boolean(info.task); // Only its parent's turn runs a subagent.
      delivery.hidden = !log.open;
      stop.hidden = !log.open && log.queue.size === 0;
      text.placeholder = log.open ? "Steer the agent, or queue a prompt" : "Ask the agent";
      hint.textContent = log.open ? "Esc stops" : "Enter sends · Shift+Enter for a new line";
    },
  };
}
