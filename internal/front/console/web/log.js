// This file keeps the items and rows that the server has made of a session's log. It knows nothing of the DOM.

/** @typedef {{number: number, prompt: string, start: number, end?: number, outcome: string, groups: Map<string, Row[]>}} Turn */

const LIVE_OUTPUT = 16_000; // Only so many characters of a running call's output are kept.

export class Log {
  seq = 0;
  progress = "";
  /** The event with this seq was the last that may have changed the diff. */ changed = 0;
  /** @type {Item[]} */ items = [];
  /** @type {Turn[]} */ turns = [];
  /** @type {Map<string, Item>} */ queue = new Map();
  /** @type {Set<number | undefined>} These turns are undone. */ undone = new Set();
  /** @type {Map<string, Item>} These items may still change. */ #open = new Map();
  #versions = 0;

  /** Gives the turn that has not ended. */
  get open() {
    const turn = this.turns.at(-1);
    return turn?.end === undefined ? turn : undefined;
  }

  /** Forgets all streamed text, which the server is about to send again. */
  rejoin() {
    for (const item of this.#open.values()) {
      if (item.call) item.text = "";
      else this.#put({ ...item, end: item.start, reply: { dropped: true } });
    }
  }

  /** @param {Frame} frame */
  apply({ type, seq, changes = [], group, rows = [], undo }) {
    this.progress = "";
    for (const { id, added = "", item } of changes) {
      if (item) this.#take(item);
      else this.#grow(id, added);
    }
    if (group) this.turns.at(-1)?.groups.set(group, rows);
    if (undo) {
      for (const turn of undo.turns ?? []) this.undone[undo.redo ? "delete" : "add"](turn);
      for (const item of this.items) if (item.prompt && undo.turns?.includes(item.turn ?? 0)) item.version = ++this.#versions;
      this.items.push({ id: `undo.${seq}`, kind: "notice", text: undo.text });
    }
    this.seq = seq ?? this.seq;
    if (/^(files\.changed|checkpoint\.taken|(undo|turn)\.finished)$/.test(type)) this.changed = this.seq;
  }

  /** @param {Item} item */
  #take(item) {
    const { text = "", start = "", end = "", prompt, progress, ending } = item;
    if (progress) {
      this.progress = progress.total ? `${text} ${Math.floor((100 * (progress.done ?? 0)) / progress.total)}%` : text;
      return;
    }
    if (item.kind === "queued") {
      if (end) this.queue.delete(item.id);
      else this.queue.set(item.id, item);
      if (!prompt?.withdrawn) return;
    } else if (prompt && !prompt.steering) {
      this.turns.push({ number: item.turn ?? 0, prompt: text, start: Date.parse(start), outcome: "running", groups: new Map() });
    }
    if (ending && this.open) Object.assign(this.open, { end: Date.parse(end), outcome: ending.outcome });
    this.#put(item);
  }

  /** Adds, replaces or drops an item. The server leaves out of an item what the page has already. @param {Item} item */
  #put(item) {
    const old = this.#open.get(item.id);
    if (old?.call && item.call && !item.call.display.subject) Object.assign(item.call, { input: old.call.input, display: old.call.display });
    if (item.call) item.call.request ??= old?.call?.request;
    if (!item.end) item.text ??= old?.text;
    item.version = ++this.#versions;
    const at = old ? this.items.lastIndexOf(old) : this.items.length;
    this.items.splice(at, 1, ...(item.reply?.dropped ? [] : [item]));
    if (item.end) this.#open.delete(item.id);
    else this.#open.set(item.id, item);
  }

  /** @param {string} id @param {string} added */
  #grow(id, added) {
    const item = this.#open.get(id);
    if (!item) return;
    item.text = ((item.text ?? "") + added).slice(item.call ? -LIVE_OUTPUT : 0);
    item.version = ++this.#versions;
  }
}
