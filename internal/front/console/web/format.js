import { h } from "./dom.js";

/** @param {number} n */
export function count(n) {
  if (n < 1000) return String(n);
  return n < 999_500 ? `${Number((n / 1e3).toPrecision(3))}k` : `${Number((n / 1e6).toPrecision(3))}M`;
}

/** @param {number | null} cost */
export function dollars(cost) {
  return cost === null ? "no price" : `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;
}

/** @param {Api["Usage"]} u */
export function tokens(u) {
  return u.input + u.output + u.cache_read + u.cache_write;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** @param {number} n @param {string} noun */
export function plural(n, noun) {
  return `${n} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {string} dir */
export function folder(dir) {
  return dir.slice(dir.lastIndexOf("/") + 1);
}

/** @param {Api["Summary"]} session */
export function title(session) {
  return session.title || "New session";
}

/** @param {string} id @param {string} [tab] */
export function sessionLink(id, tab) {
  return `#/sessions/${encodeURIComponent(id)}${tab ? `/${tab}` : ""}`;
}

/** @param {string} state */
export function status(state) {
  return h("span", { class: "status", "data-state": state }, state);
}

/** @param {string} text @param {number} most */
export function clip(text, most) {
  return text.length > most ? `${text.slice(0, most).replace(/\p{Surrogate}$/u, "")}…` : text;
}
