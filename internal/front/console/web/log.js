// Folds a session's events and deltas into what the screens show. It knows nothing of the DOM.
import { count, dollars, duration, subject, tokens } from "./format.js";

/** @typedef {{kind: "model" | "tool" | "waiting", label: string, start: number, end?: number}} Span */
/** @typedef {{number: number, seq: number, prompt: string, start: number, end?: number, outcome: string, spans: Span[], undone?: boolean}} Turn */
/** @typedef {{kind: "prompt", text: string, images: number, turn?: Turn}} Prompt */
/** @typedef {{kind: "text" | "reasoning" | "note" | "error" | "ending", text: string, more?: string}} Words */
/** @typedef {{kind: "call", tool: string, input: unknown, state: string, text: string, child?: string, preview?: string, diff?: string, answer?: string, span?: Span}} Call */
/** @typedef {(Prompt | Words | Call) & {id: number, version: number}} Item */

const LIVE_OUTPUT = 16_000; // characters kept of a running call
/** @type {Record<string, string>} */
const DECIDED = { allow: "Allowed", allow_session: "Allowed for the session", allow_project: "Allowed for the project", deny: "Denied", timeout: "Timed out", cancelled: "Cancelled" };

export class Log {
  seq = 0;
  /** @type {Item[]} */ items = [];
  /** @type {Turn[]} */ turns = [];
  /** @type {Map<number, Item>} The reply so far, by part. */ draft = new Map();
  /** @type {Map<number, Api["InputQueuedEvent"]>} */ queue = new Map();
  progress = "";
  /** The seq of the last event that may have changed the diff. */ changed = 0;

  #ids = 0;
  /** When the turn last moved on by itself, which is when a request to the model that has not ended began. */ moved = 0;
  #earlier = 0; // the time of the last append before this one
  #time = 0;
  /** @type {Map<string, Item & Call>} */ #calls = new Map();
  /** @type {Map<string, Span>} By approval. */ #waits = new Map();
  /** @type {Map<number, Turn[]>} By the seq of the undo. */ #undone = new Map();
  /** @type {Api["UndoStartedEvent"] | undefined} */ #undo;

  /** The turn that has not ended. */
  get open() {
    const turn = this.turns.at(-1);
    return turn?.end === undefined ? turn : undefined;
  }

  /** The server is about to send all that is in progress again. */
  rejoin() {
    this.draft.clear();
    for (const call of this.#calls.values()) call.text = "";
  }

  /** @param {Api["Update"]} u */
  apply(u) {
    if (u.type === "delta") return this.#delta(u);
    const time = Date.parse(u.time);
    if (time > this.#time) [this.#earlier, this.#time] = [this.#time, time];
    this.progress = "";
    this.#conversation(u, time);
    this.#call(u, time);
    this.#aside(u, time);
    this.seq = u.seq;
    if (u.type !== "input.queued" && u.type !== "cancel.requested") this.moved = time;
  }

  /** @template {Prompt | Words | Call} T @param {T} fields */
  #make(fields) {
    return { ...fields, id: this.#ids++, version: 0 };
  }

  /** @param {Words["kind"]} kind @param {string} text @param {string} [more] */
  #say(kind, text, more) {
    this.items.push(this.#make({ kind, text, more }));
  }

  /** @param {Span} span */
  #span(span) {
    this.open?.spans.push(span);
    return span;
  }

  /** @param {Api["Delta"]} d */
  #delta({ kind, phase, part, call = "", tool = "", text = "", done = 0, total }) {
    if (kind === "progress") {
      this.progress = total ? `${text} ${Math.floor((100 * done) / total)}%` : text;
      return;
    }
    this.progress = "";
    if (phase === "start") {
      this.draft.set(part, kind === "text" || kind === "reasoning" ? this.#make({ kind, text: "" }) : this.#make({ kind: "note", text: `Preparing ${tool}…` }));
    }
    const item = kind === "output" ? this.#calls.get(call) : this.draft.get(part);
    if (!item || kind === "call") return;
    item.text = kind === "output" ? (item.text + text).slice(-LIVE_OUTPUT) : item.text + text;
    item.version++;
  }

  /** @param {Api["Event"]} e @param {number} time */
  #conversation(e, time) {
    switch (e.type) {
      case "turn.started": {
        const turn = { number: e.turn, seq: e.seq, prompt: e.prompt, start: time, outcome: "running", spans: [] };
        this.turns.push(turn);
        this.queue.delete(e.input ?? 0);
        this.items.push(this.#make({ kind: "prompt", text: e.prompt, images: e.images?.length ?? 0, turn }));
        break;
      }
      case "input.queued":
        this.queue.set(e.seq, e);
        break;
      case "input.delivered":
      case "input.dropped":
        for (const seq of e.inputs ?? []) this.queue.delete(seq);
        if (e.type === "input.dropped") this.#say("note", "Queued input was dropped");
        else this.items.push(this.#make({ kind: "prompt", text: e.text, images: e.images?.length ?? 0 }));
        break;
      case "step.finished":
        this.draft.clear();
        if (e.stop === "aborted") this.#span({ kind: "model", label: `Step ${e.step}, cut short`, start: this.moved, end: time });
        else if (e.duration_ms > 0 || !e.continues) this.#span({ kind: "model", label: `Step ${e.step} · ${e.model}`, start: time - e.duration_ms, end: time });
        for (const { kind, text = "", call = "", tool = "", input } of e.parts ?? []) {
          if ((kind === "text" || kind === "reasoning") && text.trim()) this.#say(kind, text);
          if (kind !== "call") continue;
          const item = this.#make(/** @type {Call} */ ({ kind, tool, input, state: "pending", text: "" }));
          this.#calls.set(call, item);
          this.items.push(item);
        }
        break;
      case "turn.finished":
        this.#finish(e, time);
    }
  }

  /** @param {Api["TurnFinishedEvent"]} e @param {number} time */
  #finish(e, time) {
    const turn = this.open;
    if (!turn) return;
    [turn.end, turn.outcome, this.changed] = [time, e.outcome, e.seq];
    for (const span of turn.spans) span.end ??= time;
    this.draft.clear();
    if (e.outcome === "failed") this.#say("error", e.error || e.reason);
    const how = e.outcome === "completed" ? `Turn ${e.turn}` : `Turn ${e.turn} ${e.outcome} (${e.reason.replaceAll("_", " ")})`;
    const used = tokens(e.usage) > 0 ? [`${count(tokens(e.usage))} tokens`, dollars(e.usage.cost)] : [];
    this.#say("ending", [how, duration(time - turn.start), ...used].join(" · "));
  }

  /** @param {Api["Event"]} e @param {number} time */
  #call(e, time) {
    const call = "call" in e && this.#calls.get(e.call ?? "");
    if (!call) return;
    call.version++;
    switch (e.type) {
      case "approval.requested":
        [call.state, call.preview] = ["waiting", e.preview];
        this.#waits.set(e.approval, this.#span({ kind: "waiting", label: `${e.kind ? "Answer" : "Approval"} for ${e.tool}`, start: time }));
        break;
      case "approval.resolved":
        Object.assign(this.#waits.get(e.approval) ?? {}, { end: time });
        [call.state, call.answer] = ["pending", `${DECIDED[e.decision] ?? e.decision}${e.by && ` by ${e.by}`}${e.reason ? `: ${e.reason}` : ""}`];
        break;
      case "call.started":
        [call.state, call.input, call.child] = ["running", e.input, e.child];
        call.span ??= this.#span({ kind: "tool", label: `${e.tool} ${subject(e.input)}`, start: time });
        break;
      case "call.finished":
        [call.state, call.text, call.diff] = [e.status, e.output, e.diff];
        if (call.span) call.span.end = time;
        this.#calls.delete(e.call);
    }
  }

  /** @param {Api["Event"]} e @param {number} time */
  #aside(e, time) {
    switch (e.type) {
      case "step.retried":
        this.draft.clear();
        this.#span({ kind: "waiting", label: `Retry after ${e.class}`, start: time, end: time + e.wait_ms });
        return this.#say("note", `Trying again in ${duration(e.wait_ms)}`, e.error);
      case "turn.parked":
        this.draft.clear();
        if (e.suspended) this.#waits.set("", this.#span({ kind: "waiting", label: "Suspended", start: time }));
        return;
      case "turn.resumed":
        this.draft.clear();
        Object.assign(this.#waits.get("") ?? {}, { end: time });
        this.#waits.delete("");
        return e.crashed && this.#crashed(time);
      case "context.compacted":
        this.#span({ kind: "model", label: "Compaction", start: this.moved, end: time });
        return this.#say("note", `Compacted from ${count(e.tokens_before)} to ${count(e.tokens_after)} tokens`, e.summary);
      case "model.switched":
        return this.#say("note", `Switched to ${e.model}`, e.error);
      case "step.nudged":
        return this.#say("note", "The reply was empty or lost its call, so the model is asked to go on");
      case "context.documents_dropped":
        return this.#say("note", "A PDF is left out", e.reason);
      case "answer.rejected":
        return this.#say("note", "The answer did not fit its schema", e.error);
      case "hook.finished":
        return (e.block || e.error) && this.#say("note", `Hook ${e.hook}: ${e.block || e.error}`);
      case "warning":
        return this.#say("note", e.message);
      case "checkpoint.skipped":
        return this.#say("note", `No checkpoint: ${e.reason}`);
      case "workspace.placed":
        return e.note ? this.#say("note", e.note) : undefined;
      case "sandbox.diverged":
        return this.#say("note", e.note);
      case "session.forked":
        return this.#say("note", `Forked from ${e.from} after turn ${e.turn}`);
      case "session.imported":
        return this.#say("note", "Imported from another machine");
      case "files.changed":
      case "checkpoint.taken":
        return (this.changed = e.seq);
      case "undo.started":
        return (this.#undo = e);
      case "undo.finished":
        this.changed = e.seq;
        return this.#undo && !e.reversed && this.#markUndone(this.#undo);
    }
  }

  /**
   * The log does not say when a crash came, so all the time since the last event before it counts as waiting.
   * @param {number} time
   */
  #crashed(time) {
    for (const span of this.open?.spans ?? []) if (span.end === time) span.end = Math.max(span.start, this.#earlier);
    this.#span({ kind: "waiting", label: "Crash and restart", start: this.#earlier, end: time });
    this.#say("note", "Resumed after a crash");
  }

  /** @param {Api["UndoStartedEvent"]} undo */
  #markUndone({ seq, after, redo, files, conversation }) {
    const turns = redo ? (this.#undone.get(redo) ?? []) : this.turns.filter((turn) => turn.seq > after && !turn.undone);
    this.#undone.set(seq, turns);
    for (const turn of turns) turn.undone = !redo;
    for (const item of this.items) if (item.kind === "prompt" && item.turn && turns.includes(item.turn)) item.version++;
    this.#say("note", `${redo ? "Redid" : "Undid"} ${[files && "changes to files", conversation && "the conversation"].filter(Boolean).join(" and ")}`);
  }
}
