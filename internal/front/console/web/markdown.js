// This file makes nodes of the Markdown that models write. HTML stays text, and an image is only a link.
import { fill, h } from "./dom.js";
import { highlight } from "./syntax.js";

const FENCE = /^(\s*)(`{3,}(?!`)(?!.*`)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6})\s(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const DEEPEST = 12;

// The repeats are bounded, so that no text takes quadratic time.
const INLINE = new RegExp([
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<!`)(?<ticks>`{1,4})(?!`)(?<code>[^]{0,1000}?[^`])\k<ticks>(?!`)/,
  /(?<image>!?)\[(?<label>[^[\]]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
  /(?<url>\bhttps?:\/\/[^\s<>`]{0,2000}[^\s<>`.,;:!?'")\]*_])/,
  /(?<stars>\*{1,3})(?![\s*])(?<starred>[^]{0,1000}?[^\s*])\k<stars>(?!\*)/,
  /\b(?<bars>_{1,3})(?![\s_])(?<barred>[^]{0,1000}?[^\s_])\k<bars>\b/,
  /~~(?<struck>[^~]{1,1000})~~/,
].map((part) => part.source).join("|"), "g");

/** @param {string} text */
export function markdown(text) {
  return fill(h("div", { class: "prose" }), blocks(text.split(/\r?\n/), 0));
}

/** @param {string[]} lines @param {number} depth @returns {Child[]} */
function blocks(lines, depth) {
  if (depth > DEEPEST) return [h("p", {}, lines.join("\n"))];
  /** @type {Child[]} */
  const out = [];
  let i = 0;
  const take = (/** @type {(line: string) => unknown} */ wanted) => {
    const from = i;
    while (i < lines.length && wanted(lines[i] ?? "")) i++;
    return lines.slice(from, i);
  };
  const atTable = () => lines[i]?.includes("|") && /^[-:| ]+$/.test(lines[i + 1] ?? "") && ["-", "|"].every((c) => lines[i + 1]?.includes(c));
  while (i < lines.length) {
    const line = lines[i] ?? "";
    const [fence, heading, item] = [FENCE.exec(line), HEADING.exec(line), ITEM.exec(line)];
    if (!line.trim()) {
      i++;
    } else if (fence) {
      const [, indent = "", marks = ""] = fence;
      const language = line.slice(fence[0].length).trim();
      i++;
      const code = take((l) => !(l.trim().startsWith(marks) && /^[`~]+$/.test(l.trim())));
      i++;
      out.push(h("pre", {}, fill(h("code"), highlight(code.map((l) => outdent(l, indent.length)).join("\n"), language))));
    } else if (heading) {
      i++;
      out.push(fill(h((heading[1]?.length ?? 0) < 3 ? "h2" : "h3"), inline(heading[2] ?? "")));
    } else if (line.length < 200 && RULE.test(line)) {
      i++;
      out.push(h("hr"));
    } else if (QUOTE.test(line)) {
      out.push(fill(h("blockquote"), blocks(take((l) => QUOTE.test(l)).map((l) => l.replace(QUOTE, "")), depth + 1)));
    } else if (item) {
      const list = item[2] ? h("ol", { start: item[2] }) : h("ul");
      for (let next; (next = ITEM.exec(lines[i] ?? "")) && !next[2] === !item[2]; ) {
        const [{ length: width }, indent = ""] = next;
        const first = lines[i++]?.slice(width).replace(/^\[([ xX])\] /, (_, mark) => (mark === " " ? "☐ " : "☑ ")) ?? "";
        const rest = take((l) => !l.trim() || l.search(/\S/) > indent.length).map((l) => outdent(l, width));
        list.append(fill(h("li"), blocks([first, ...rest], depth + 1)));
      }
      out.push(list);
    } else if (atTable()) {
      out.push(table(take((l) => l.includes("|"))));
    } else {
      i++;
      const rest = take((l) => l.trim() && !atTable() && ![FENCE, HEADING, QUOTE, ITEM].some((start) => start.test(l)));
      out.push(fill(h("p"), inline([line, ...rest].join("\n"))));
    }
  }
  return out;
}

/** @param {string} line @param {number} width */
function outdent(line, width) {
  return line.slice(Math.min(width, line.search(/[^ ]|$/)));
}

/** @param {string[]} lines */
function table([head = "", , ...body]) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {string} */ line) =>
    fill(h("tr"), line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => fill(h(tag), inline(cell.trim().replaceAll("\\|", "|")))));
  return h("div", { class: "scroll", tabindex: 0 }, h("table", {}, h("thead", {}, row("th", head)), fill(h("tbody"), body.map((line) => row("td", line)))));
}

/** @param {string} text @returns {Child[]} */
function inline(text) {
  /** @type {Child[]} */
  const out = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    out.push(text.slice(end, match.index), span(match.groups ?? {}) ?? match[0]);
    end = match.index + match[0].length;
  }
  return [...out, text.slice(end)];
}

/** @param {Record<string, string | undefined>} found @returns {Child} */
function span({ escaped, code, image, label, target, url, stars, starred, bars, barred, struck }) {
  if (escaped) return escaped;
  if (code) return h("code", {}, code);
  if (url) return link(url, url);
  if (target) return link(target, image ? `Image: ${label || target}` : label?.replace(/`|\*\*/g, "") || target);
  if (struck) return fill(h("s"), inline(struck));
  const { length } = stars ?? bars ?? "";
  const inner = fill(h(length === 1 ? "em" : "strong"), inline(starred ?? barred ?? ""));
  return length === 3 ? h("em", {}, inner) : inner;
}

/**
 * Makes a link, if it leads to the web or to mail.
 * @param {string} target
 * @param {string} label
 */
function link(target, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return undefined;
  return h("a", { href: target, title: target, target: "_blank", rel: "noopener noreferrer" }, label);
}
