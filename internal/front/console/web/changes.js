import { get, post, sessionPath } from "./api.js";
import { diff } from "./diff.js";
import { ask, attempts, button, empty, field, fill, h, message } from "./dom.js";
import { clip, sessionLink } from "./format.js";

/** @param {Api["File"][]} files */
function fileList(files) {
  return fill(h("ul", { class: "files" }), files.map(({ action, path, reason, inferred }) =>
    h("li", {}, h("span", { class: "tag" }, action), h("code", {}, path),
      inferred && h("span", { class: "muted" }, "inferred from a scan, so it may not be the agent’s"), reason && h("span", { class: "muted" }, reason))));
}

/** @param {Api["Undone"]} report */
function outcome({ files, warnings }) {
  return [files.length > 0 ? fileList(files) : h("p", { class: "muted" }, "No file is affected."), ...warnings.map((w) => h("p", { class: "muted" }, w))];
}

/** @param {Api["Diff"]} changes */
function patchView({ patch, patch_base64: encoded, notes = [] }) {
  const text = encoded ? new TextDecoder().decode(Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))) : patch;
  return [notes.length > 0 && fileList(notes), text ? diff(text) : empty("No changes", "What the agent changes in the workspace appears here, shell commands included.")];
}

/** @param {string} id @param {import("./log.js").Log} log @param {AbortSignal} signal @returns {import("./session.js").View} */
export function changesView(id, log, signal) {
  const path = sessionPath(id);
  const { problem, run } = attempts();
  const result = h("div", { class: "result", role: "status" });
  const body = h("div", { class: "stack" });
  const turn = h("select", { "aria-label": "Turn", change: () => (fill(result, []), load()) }, h("option", { value: "" }, "All turns"));

  let wanted = "";
  const load = async () => {
    const key = `${turn.value}@${log.changed}`;
    if (key === wanted) return;
    wanted = key;
    const shown = await get(`${path}/diff?turn=${turn.value || 0}`, signal).then(patchView, (error) => [
      h("p", { class: "problem", role: "alert" }, message(error)), h("p", {}, button("Try again", () => ((wanted = ""), load())))]);
    if (key === wanted) fill(body, shown);
  };

  /** Shows what would happen before it does. @param {"undo" | "redo"} verb */
  const revert = (verb) => run(async () => {
    const request = verb === "undo" ? { to: turn.value && String(Number(turn.value) - 1), files: true } : {};
    /** @type {Api["Undone"]} */
    const plan = await post(`${path}/${verb}`, { ...request, dry_run: true });
    const forget = h("input", { type: "checkbox" });
    const [label, heading] = verb === "undo" ? ["Undo", `Undo from turn ${plan.turn} on?`] : ["Redo", "Redo what was last undone?"];
    ask(heading, [...outcome(plan), verb === "undo" && h("label", { class: "check" }, forget, "Take back the conversation too")], label, async () => {
      const done = await post(`${path}/${verb}`, verb === "undo" ? { ...request, conversation: forget.checked, yes: plan.unconfirmed } : {});
      fill(result, [h("strong", {}, done.unconfirmed ? "Not undone: there are changes to confirm" : verb === "undo" ? "Undone" : "Redone"), ...outcome(done)]);
    });
  });

  const fork = () => {
    const dir = h("input", { placeholder: "Share this session’s", autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
    const hint = h("p", { class: "muted" }, "A new or empty folder under one of the server’s roots gets a copy of the workspace as it was then.");
    ask(turn.value ? `Fork after turn ${turn.value}` : "Fork after the last turn", [field("Folder", dir), hint], "Fork", async () => {
      /** @type {Api["Forked"]} */
      const made = await post(`${path}/fork`, { turn: turn.value ? Number(turn.value) : undefined, dir: dir.value.trim() });
      const open = async () => (location.hash = sessionLink(made.id));
      if (made.lacking?.length) ask("The copy lacks some files", [h("pre", {}, made.lacking.join("\n"))], "Open the fork", open);
      else open();
    });
  };

  const bar = h("div", { class: "toolbar" }, turn, button("Undo", () => revert("undo")), button("Redo", () => revert("redo")), button("Fork", fork));
  return {
    node: h("div", { class: "page" }, bar, problem, result, body),
    draw() {
      for (const t of log.turns.slice(turn.length - 1)) turn.add(h("option", { value: t.number }, `Turn ${t.number}: ${clip(t.prompt, 60)}`), 1);
      load();
    },
  };
}
