// This file calls the session API. Paths are relative, so that the console also works under a proxy's prefix.

const CSRF = "belay.csrf";

/** This target tells of "signed-out", "online", "offline" and "changed", which follows each command. */
export const server = new EventTarget();
const announce = (/** @type {string} */ name) => server.dispatchEvent(new Event(name));

/** A refusal is an answer that trying again will not change. */
export class Refusal extends Error {
  /** @param {Api["Error"]} body */
  constructor({ status, detail }) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} init */
async function send(path, init) {
  const headers = { "Belay-CSRF": localStorage.getItem(CSRF) ?? "", ...init.headers };
  const response = await fetch(`v1/${path}`, { ...init, headers }).catch(() => init.signal?.throwIfAborted());
  if (!response || response.status === 502 || response.status === 504) {
    announce("offline");
    throw new Error("The server cannot be reached.");
  }
  announce("online");
  if (response.ok) return response;
  if (response.status === 401) announce("signed-out");
  const body = await response.json().catch(() => ({}));
  const detail = body.detail ?? `The server answered ${response.status}.`;
  throw response.status < 500 && response.status !== 429 ? new Refusal({ ...body, status: response.status, detail }) : new Error(detail);
}

/**
 * @template T
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(path, signal) {
  return (await send(path, { signal })).json();
}

/**
 * @template T
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<T>}
 */
export async function post(path, body = {}, headers = {}) {
  try {
    return await (await send(path, { method: "POST", body: JSON.stringify(body), headers })).json();
  } finally {
    announce("changed");
  }
}

/** @param {string} id */
export function sessionPath(id) {
  return `sessions/${encodeURIComponent(id)}`;
}

/** @param {string} token */
export async function signIn(token) {
  // A header is bytes, and the server's token is UTF-8.
  const bytes = Array.from(new TextEncoder().encode(token), (byte) => String.fromCharCode(byte)).join("");
  const response = await send("sign-in", { method: "POST", headers: { Authorization: `Bearer ${bytes}` } });
  localStorage.setItem(CSRF, (await response.json()).csrf);
}

export async function signOut() {
  await send("sign-in", { method: "DELETE" }).catch(() => {}); // The cookie alone is of no use.
  localStorage.removeItem(CSRF);
  announce("signed-out");
}

/** Reports false where the server asks for no token. */
export function signedIn() {
  return localStorage.getItem(CSRF) !== null;
}

/**
 * Loads now, at intervals, after each command and when the function that it returns is called, one load at a time.
 * @param {AbortSignal} signal
 * @param {number} ms
 * @param {() => Promise<unknown>} load
 * @param {(error: unknown) => void} [failed]
 */
export function poll(signal, ms, load, failed) {
  let loading = false;
  let stale = false;
  const refresh = async () => {
    stale = true;
    if (loading) return;
    for (loading = true; stale && !signal.aborted; ) {
      stale = false;
      await load().catch((error) => signal.aborted || failed?.(error));
    }
    loading = false;
  };
  const timer = setInterval(refresh, ms);
  signal.addEventListener("abort", () => clearInterval(timer));
  server.addEventListener("changed", refresh, { signal });
  document.addEventListener("visibilitychange", refresh, { signal });
  refresh();
  return refresh;
}

/** This is as long as three of the server's keep-alives. A connection that a sleeping phone has lost reports nothing. */
const SILENCE = 45_000;

/**
 * Follows a session from its start, through any number of reconnections, until the signal or a refusal.
 * EventSource will not do: it can send no header, and gives up at a proxy's 502.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {{connected(): void, update(frame: Frame): void}} reader
 */
export async function follow(id, signal, reader) {
  for (let after = 0, wait = 250; !signal.aborted; wait = Math.min(2 * wait, 3000)) {
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    let watchdog = setTimeout(drop, SILENCE);
    // A browser allows six connections to a server, so hidden tabs must not each hold one.
    document.addEventListener("visibilitychange", () => document.hidden && drop(), { signal: attempt.signal });
    try {
      if (document.hidden) continue;
      const response = await send(`${sessionPath(id)}/frames?after=${after}`, { signal: AbortSignal.any([signal, attempt.signal]) });
      reader.connected();
      for await (const lines of linesOf(response)) {
        clearTimeout(watchdog);
        watchdog = setTimeout(drop, SILENCE);
        for (const line of lines.filter((l) => l.startsWith("data: "))) {
          const update = JSON.parse(line.slice(6));
          if (!update.type) throw update.status < 500 ? new Refusal(update) : new Error(update.detail);
          after = update.seq ?? after;
          wait = 250;
          reader.update(update);
        }
      }
    } catch (error) {
      if (error instanceof Refusal) throw error;
    } finally {
      clearTimeout(watchdog);
      drop();
      await new Promise((resolve) => setTimeout(resolve, document.hidden ? 250 : wait));
    }
  }
}

/**
 * Yields the whole lines of each chunk.
 * @param {Response} response
 */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; (chunk = (await reader?.read())?.value) !== undefined; ) {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines;
  }
}
