// This file draws the frame around every screen, and chooses the screen by the URL's fragment.
import { Refusal, get, poll, server, signIn, signOut, signedIn } from "./api.js";
import { attempts, button, empty, field, fill, form, h, keyed } from "./dom.js";
import { sessionLink, title } from "./format.js";
import { inboxScreen } from "./inbox.js";
import { sessionScreen } from "./session.js";
import { newSession, sessionsScreen } from "./sessions.js";
import { usageScreen } from "./usage.js";

/** @typedef {{node: Element, show?: (tab: string) => void}} Screen */

const THEME = "belay.theme";
const THEMES = ["auto", "light", "dark"];
const brand = () => h("span", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), h("span", {}, "belay"));

function signInScreen() {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const { problem, run } = attempts();
  const submit = async () => {
    await signIn(token.value.trim()).catch((error) => {
      throw error instanceof Refusal && error.status === 401 ? new Error("That is not this server’s token.") : error;
    });
    start();
  };
  const hint = h("p", { class: "muted" }, "The token is the server’s ", h("code", {}, "BELAY_TOKEN"), ", or else in the file ", h("code", {}, "token"), " in belay’s home.");
  const box = form(() => run(submit), h("h1", {}, brand()), field("Token", token), problem, h("button", { class: "primary" }, "Sign in"), hint);
  document.title = "Sign in · belay";
  fill(document.body, [h("main", { class: "sign-in" }, box)]);
  token.focus();
}

function themeButton() {
  const root = document.documentElement.dataset;
  const control = button(`Theme: ${root.theme}`, () => {
    root.theme = THEMES[(THEMES.indexOf(root.theme ?? "") + 1) % THEMES.length];
    localStorage.setItem(THEME, root.theme ?? "");
    fill(control, [`Theme: ${root.theme}`]);
  }, "quiet");
  return control;
}

/** @param {AbortSignal} signal @param {HTMLElement} main */
function sidebar(signal, main) {
  const waiting = h("span", { class: "badge" });
  const recent = h("ul", { class: "recent", "aria-label": "Recent sessions" });
  const nav = h("nav", { class: "sidebar", "aria-label": "Console" },
    button("Skip to content", () => main.focus(), "skip"),
    h("div", { class: "top" }, brand(), h("button", { class: "quiet", click: newSession, "aria-label": "New session" }, "+ New")),
    h("div", { class: "places" }, h("a", { href: "#/inbox" }, "Inbox", waiting), h("a", { href: "#/sessions" }, "Sessions"), h("a", { href: "#/usage" }, "Usage")),
    recent,
    h("div", { class: "foot" }, themeButton(), signedIn() && button("Sign out", signOut, "quiet")));
  const mark = () => {
    const here = location.hash || "#/inbox";
    for (const a of nav.querySelectorAll("a")) {
      a.ariaCurrent = here === a.hash || (recent.contains(a) && here.startsWith(`${a.hash}/`)) ? "page" : null;
    }
    const count = waiting.textContent;
    document.title = `${count && `(${count}) `}${main.querySelector("h1")?.textContent || "Console"} · belay`;
  };
  const showRecent = keyed(recent, (/** @type {Api["Summary"]} */ s) => [s.id, s.status, s.title].join(), (s) =>
    h("li", {}, h("a", { href: sessionLink(s.id), id: `recent-${s.id}` },
      h("span", { class: "status", "data-state": s.status, role: "img", "aria-label": s.status }), h("span", { class: "clip" }, title(s)))));
  poll(signal, 2000, async () => {
    /** @type {[Api["ApprovalPage"], Api["SummaryPage"]]} */
    const [approvals, sessions] = await Promise.all([get("approvals", signal), get("sessions?limit=30", signal)]);
    fill(waiting, [approvals.items.length > 0 && `${approvals.items.length}${approvals.next ? "+" : ""}`]);
    showRecent(sessions.items.filter((s) => !s.task));
    mark();
  });
  return { nav, mark };
}

/** @param {string} place @param {string} id @param {AbortSignal} signal @returns {Screen} */
function screenAt(place, id, signal) {
  if (place === "inbox") return inboxScreen(signal);
  if (place === "usage") return usageScreen(signal);
  if (place === "sessions") return id ? sessionScreen(id, signal) : sessionsScreen(signal);
  return { node: empty("No such page", "Choose one from the menu.") };
}

function start() {
  const life = new AbortController();
  const { signal } = life;
  const main = h("main", { tabindex: -1 });
  const connection = h("p", { class: "connection", role: "status" });
  const { nav, mark } = sidebar(signal, main);
  /** @type {{key: string, screen: Screen, stop: AbortController} | undefined} */
  let current;
  const route = () => {
    const [, place = "inbox", escaped = "", tab = ""] = location.hash.split("/");
    const id = new URLSearchParams(`id=${escaped}`).get("id") ?? ""; // Unlike decodeURIComponent, this accepts a link that was cut.
    if (current?.key !== `${place}/${id}`) {
      current?.stop.abort();
      const stop = new AbortController();
      current = { key: `${place}/${id}`, screen: screenAt(place, id, AbortSignal.any([signal, stop.signal])), stop };
      fill(main, [connection, current.screen.node]).focus();
      scrollTo(0, 0);
    }
    current.screen.show?.(tab);
    mark();
  };
  addEventListener("hashchange", route, { signal });
  server.addEventListener("offline", () => connection.textContent || fill(connection, ["Reconnecting…"]), { signal });
  server.addEventListener("online", () => fill(connection, []), { signal });
  server.addEventListener("signed-out", () => (life.abort(), signInScreen()), { signal });
  fill(document.body, [nav, main]);
  route();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "auto";
start();
