import { get, poll } from "./api.js";
import { empty, fill, h, message, sized } from "./dom.js";
import { count, dollars, tokens } from "./format.js";

const KINDS = /** @type {const} */ ([["input", "Input"], ["output", "Output"], ["cache_read", "Cache reads"], ["cache_write", "Cache writes"]]);

/** @typedef {{start: Date, label: string, rows: Api["Spending"][]}} Bucket */

/**
 * Makes a bucket for each of the last 24 hours, or of the last days, by the browser's clock.
 * @param {number} days
 * @returns {Bucket[]}
 */
function buckets(days) {
  const length = days === 1 ? 24 : days;
  const format = new Intl.DateTimeFormat(undefined, days === 1 ? { hour: "numeric" } : { month: "short", day: "numeric" });
  return Array.from({ length }, (_, i) => {
    const start = new Date();
    start.setMinutes(0, 0, 0);
    if (days === 1) start.setTime(start.getTime() - (length - 1 - i) * 3_600_000);
    else start.setHours(-24 * (length - 1 - i));
    return { start, label: format.format(start), rows: [] };
  });
}

/**
 * Adds up rows. The cost is that of the rows which have a price, and null if none has.
 * @param {Api["Spending"][]} rows
 */
function total(rows) {
  const sum = { input: 0, output: 0, cache_read: 0, cache_write: 0, cost: /** @type {number | null} */ (null) };
  for (const { usage } of rows) {
    for (const [kind] of KINDS) sum[kind] += usage[kind];
    if (usage.cost !== null) sum.cost = (sum.cost ?? 0) + usage.cost;
  }
  return sum;
}

/** @param {Api["Spending"][]} rows */
function unpricedTokens(rows) {
  return tokens(total(rows.filter((row) => row.usage.cost === null)));
}

/**
 * @param {string} name
 * @param {Bucket[]} periods
 * @param {(sum: ReturnType<typeof total>) => [string, number][]} parts It gives the parts of a bar, each with its kind.
 * @param {(n: number) => string} format
 * @param {Child} [legend]
 */
function chart(name, periods, parts, format, legend) {
  const bars = periods.map(({ label, rows }) => {
    const stack = parts(total(rows));
    return { label, stack, height: stack.reduce((sum, [, n]) => sum + n, 0) };
  });
  const top = Math.max(...bars.map((bar) => bar.height));
  const columns = bars.map(({ label, stack, height }) =>
    h("div", { title: `${label}: ${format(height)}` }, ...stack.map(([kind, n]) => n > 0 && sized(h("i", { "data-kind": kind }), { size: n / top }))));
  const described = bars.filter((bar) => bar.height > 0).map((bar) => `${bar.label}: ${format(bar.height)}`).join("; ");
  return h("section", { class: "chart" },
    h("header", {}, h("h2", {}, name), legend),
    h("div", { class: "axis" }, format(top)),
    h("div", { class: "columns", role: "img", "aria-label": `${name}. ${described}` }, ...columns),
    h("div", { class: "axis" }, ...[0, bars.length >> 1, -1].map((i) => h("span", {}, bars.at(i)?.label))));
}

/** @param {Api["Spending"][]} rows */
function byModel(rows) {
  const lines = [...new Set(rows.map((row) => row.model))].sort().map((model) => {
    const own = rows.filter((row) => row.model === model);
    const sum = total(own);
    const unpriced = unpricedTokens(own);
    const rest = sum.cost !== null && unpriced > 0 && ` and ${count(unpriced)} tokens with no price`;
    return h("tr", {}, h("th", { scope: "row" }, model), ...KINDS.map(([kind]) => h("td", {}, count(sum[kind]))), h("td", {}, dollars(sum.cost), rest));
  });
  const head = h("tr", {}, ...["Model", ...KINDS.map(([, label]) => label), "Cost"].map((label) => h("th", { scope: "col" }, label)));
  return h("section", { class: "scroll", tabindex: 0, "aria-label": "By model" }, h("table", { class: "figures" }, h("thead", {}, head), h("tbody", {}, ...lines)));
}

/** @param {Bucket[]} periods @param {Api["Spending"][]} rows */
function report(periods, rows) {
  for (const row of rows) {
    const time = new Date(row.time);
    periods.findLast((period) => period.start <= time)?.rows.push(row);
  }
  const sum = total(rows);
  const unpriced = unpricedTokens(rows);
  const basis = rows.some((row) => row.usage.cost_estimated) ? "estimated from list prices" : "as providers report it";
  const tile = (/** @type {string[]} */ [name, value, note]) => h("div", {}, h("dt", {}, name), h("dd", {}, h("strong", {}, value), note));
  const tiles = [
    ["Cost", dollars(sum.cost), unpriced > 0 ? `leaves out ${count(unpriced)} tokens with no price` : basis],
    ["Tokens", count(tokens(sum)), `${count(sum.output)} of them output`],
    ["Cache hits", `${Math.round((100 * sum.cache_read) / (tokens(sum) - sum.output || 1))}%`, "of prompt tokens"],
  ];
  const legend = h("p", { class: "legend" }, ...KINDS.map(([kind, label]) => h("span", { "data-kind": kind }, label)));
  return [
    h("dl", { class: "tiles" }, ...tiles.map(tile)),
    (sum.cost ?? 0) > 0 && chart("Cost", periods, (s) => [["cost", s.cost ?? 0]], dollars),
    chart("Tokens", periods, (s) => KINDS.map(([kind]) => [kind, s[kind]]), count, legend),
    byModel(rows),
  ];
}

/** @param {AbortSignal} signal */
export function usageScreen(signal) {
  const options = [1, 7, 30, 90].map((days) => h("option", { value: days, selected: days === 30 }, days === 1 ? "Last 24 hours" : `Last ${days} days`));
  const range = h("select", { "aria-label": "Period", change: () => refresh() }, ...options);
  const body = h("div", { class: "stack" });
  const refresh = poll(signal, 60_000, async () => {
    const periods = buckets(Number(range.value));
    /** @type {Api["SpendingPage"]} */
    const { items } = await get(`usage?since=${periods[0]?.start.toISOString()}`, signal);
    fill(body, items.length > 0 ? report(periods, items) : [empty("Nothing used in this period", "Tokens and cost appear here as models answer.")]);
  }, (error) => fill(body, [h("p", { class: "problem", role: "alert" }, message(error))]));
  return { node: h("div", { class: "page" }, h("header", {}, h("h1", {}, "Usage"), range), body) };
}
