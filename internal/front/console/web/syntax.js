// This file knows just enough of a language to colour its comments, strings, numbers and keywords.
import { h } from "./dom.js";

const C_LIKE = "as async await break case catch class const continue default defer do else enum export extends false finally fn for from func " +
  "function if impl import in interface let match mod mut new nil null package private pub public range return self static struct switch " +
  "this throw trait true try type undefined use var void while";
const SCRIPT = "False None True and as async await case class def do done elif else end esac except export false fi finally for from if import " +
  "in is lambda nil not null or pass raise return then true try while with yield";
const LONGEST = 20_000; // Code with more characters would make too many nodes.

/** @param {RegExp} comment @param {string} keywords */
function grammar(comment, keywords) {
  const parts = [
    comment,
    /(?<string>"(?:[^"\\\n]|\\.){0,500}"|\B'(?:[^'\\\n]|\\.){0,500}'\B|`[^`\n]{0,500}`)/,
    /(?<number>\b\d[\w.]*)/,
    new RegExp(`(?<keyword>(?<![.$-])\\b(?:${keywords.replaceAll(" ", "|")})\\b)`),
  ];
  return new RegExp(parts.map((part) => part.source).join("|"), "g");
}

/** @type {[RegExp, RegExp][]} A fence's name or a file's extension picks the grammar. */
const GRAMMARS = [
  [/(^|\.)(go|[cm]?jsx?|javascript|tsx?|typescript|jsonc?|rs|rust|c|h|cc|cpp|cs|java|kt|kotlin|swift|php)$/i, grammar(/(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$))/, C_LIKE)],
  [/(^|\.)(py|python|rb|ruby|sh|bash|zsh|shell|ya?ml|toml)$/i, grammar(/(?<comment>(?<!\S)#.*)/, SCRIPT)],
];

/** @param {string} code @param {string} name It names the code's language or file. @returns {Child[]} */
export function highlight(code, name) {
  const tokens = GRAMMARS.find(([names]) => names.test(name))?.[1];
  if (!tokens || code.length > LONGEST) return [code];
  /** @type {Child[]} */
  const out = [];
  let end = 0;
  for (const { 0: text, index, groups = {} } of code.matchAll(tokens)) {
    out.push(code.slice(end, index), h("span", { "data-token": Object.keys(groups).find((kind) => groups[kind]) }, text));
    end = index + text.length;
  }
  return [...out, code.slice(end)];
}
