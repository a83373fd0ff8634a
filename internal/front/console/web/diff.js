import { button, fill, fold, h } from "./dom.js";
import { highlight } from "./syntax.js";

/** @typedef {{kind: "add" | "del" | "same" | "note", text: string, old?: number, now?: number}} Line */
/** @typedef {{name: string, lines: Line[]}} FileDiff */

/**
 * Reads a patch of git's, or a bare unified diff. Lines that it does not know are kept as notes,
 * and none of a bare diff is left out, since that is what a person is asked to allow.
 * @param {string} patch
 */
function parse(patch) {
  /** @type {FileDiff[]} */
  const files = [];
  /** @type {FileDiff} */
  let file = { name: "", lines: [] };
  let [old, now, oldLeft, nowLeft] = [0, 0, 0, 0];
  let binary = false;
  const git = patch.startsWith("diff --git ");
  const begin = (/** @type {string} */ name) => files.push((file = { name, lines: [] }));
  for (const line of patch.replace(/\r?\n$/, "").split(/\r?\n/)) {
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    // Inside a hunk only its counts tell a removed "-- x" from a header.
    if ((oldLeft > 0 || nowLeft > 0) && /^[-+ ]/.test(line)) {
      const kind = line[0] === "+" ? "add" : line[0] === "-" ? "del" : "same";
      file.lines.push({ kind, text: line.slice(1), old: kind === "add" ? undefined : old++, now: kind === "del" ? undefined : now++ });
      oldLeft -= Number(kind !== "add");
      nowLeft -= Number(kind !== "del");
    } else if (git && line.startsWith("diff --git ")) {
      const both = line.slice("diff --git ".length);
      begin(unquote(both.slice((both.length + 1) / 2)).slice("b/".length));
      binary = false;
    } else if (git && (binary || /^(---|\+\+\+|index) /.test(line))) {
      continue;
    } else if (line.startsWith("--- ")) {
      begin(line.slice(4));
    } else if (line.startsWith("+++ ") && file.lines.length === 0) {
      file.name = [...new Set([file.name, line.slice(4)])].filter((name) => name !== "/dev/null").join(" → ") || "/dev/null";
    } else {
      if (hunk) [old, oldLeft, now, nowLeft] = [Number(hunk[1]), Number(hunk[2] ?? 1), Number(hunk[3]), Number(hunk[4] ?? 1)];
      binary = git && line === "GIT binary patch";
      file.lines.push({ kind: "note", text: binary ? "Binary file" : line });
    }
  }
  return files;
}

/**
 * Undoes git's quoting of the bytes of a name that is not ASCII.
 * @param {string} name
 */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(["\\])/g, (_, /** @type {string | undefined} */ octal, plain) =>
    octal ? new TextDecoder().decode(Uint8Array.from(octal.slice(1).split("\\"), (n) => parseInt(n, 8))) : plain);
}

const AT_ONCE = 1000; // Only so many lines are drawn at a time.

/** @param {string} name @param {Line[]} lines @returns {Child[]} */
function rows(name, lines) {
  const shown = lines.slice(0, AT_ONCE).map(({ kind, text, old, now }) =>
    h("div", { class: `line ${kind}`, "data-old": old, "data-now": now },
      fill(h(kind === "add" ? "ins" : kind === "del" ? "del" : "span"), kind === "note" ? [text] : highlight(text, name))));
  if (lines.length <= AT_ONCE) return shown;
  const rest = h("div");
  rest.append(button(`Show more of the remaining ${lines.length - AT_ONCE} lines`, () => fill(rest, rows(name, lines.slice(AT_ONCE)))));
  return [...shown, rest];
}

/**
 * Reports whether an approval's preview is a diff. A command is never one, whatever it begins with.
 * @param {string} preview
 * @param {unknown} input
 */
export function isDiff(preview, input) {
  return preview.startsWith("--- ") && !("command" in Object(input));
}

/**
 * Shows a patch file by file. Those past the first screenfuls start folded.
 * @param {string} patch
 */
export function diff(patch) {
  let shown = 0;
  return fill(h("div", { class: "diff" }), parse(patch).map(({ name, lines }) => {
    const tally = (/** @type {string} */ kind, /** @type {string} */ sign) => h("span", { class: kind }, sign + lines.filter((l) => l.kind === kind).length);
    const open = shown < AT_ONCE;
    shown += lines.length;
    return fold(h("summary", {}, h("span", { class: "path" }, name), tally("add", "+"), tally("del", "−")), () => rows(name, lines), open);
  }));
}
