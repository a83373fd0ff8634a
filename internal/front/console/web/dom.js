// Every node is made here, from text, so nothing that a model or a tool says can become markup.

/**
 * Makes an element. An attribute that is a function listens to the event of its name.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, children);
}

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(typeof child === "string" ? visible(child) : child);
  return element;
}

/**
 * Spells out the characters that could hide or reorder what a person is asked to allow.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * Makes a function that shows a list in a parent. The node of an item whose key it has seen
 * stays in place, and so keeps its focus and what has been typed into it.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => unknown} key
 * @param {(item: T) => Element} render
 */
export function keyed(parent, key, render) {
  /** @type {Map<unknown, Element>} */
  let nodes = new Map();
  return (/** @type {T[]} */ items) => {
    const focused = /** @type {HTMLElement | null} */ (document.activeElement);
    const before = nodes;
    nodes = new Map(items.map((item) => [key(item), before.get(key(item)) ?? render(item)]));
    for (const [k, node] of before) if (!nodes.has(k)) node.remove();
    let next = parent.firstElementChild;
    for (const node of nodes.values()) {
      if (node === next) next = node.nextElementSibling;
      else parent.insertBefore(node, next);
    }
    if (focused && focused !== document.activeElement) {
      // The focus never goes to a neighbour's button, because a second Enter must not answer another approval.
      const twin = focused.id ? document.getElementById(focused.id) : null;
      (twin ?? parent.closest("main"))?.focus({ preventScroll: true });
    }
  };
}

/**
 * Makes a disclosure whose body is made when it is first opened.
 * @param {HTMLElement} summary
 * @param {() => Child[]} body
 * @param {boolean} [open]
 */
export function fold(summary, body, open = false) {
  const details = h("details", { open }, summary);
  const make = () => details.open && !summary.nextSibling && details.append(fill(h("div"), body()));
  details.addEventListener("toggle", make);
  make();
  return details;
}

/**
 * Sets custom properties, which the content security policy allows where it forbids a style attribute.
 * @param {HTMLElement} element
 * @param {Record<string, number>} values
 */
export function sized(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

/** @param {string} title @param {string} hint */
export function empty(title, hint) {
  return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, hint));
}

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** @param {unknown} error */
export function message(error) {
  return error instanceof Error ? error.message : String(error);
}

/** Makes a place for errors, and `run`, which does one action at a time and puts its error there. */
export function attempts() {
  const problem = h("p", { class: "problem", role: "alert" });
  let busy = false;
  const run = async (/** @type {() => Promise<unknown>} */ action) => {
    if (busy) return;
    busy = true;
    fill(problem, []);
    try {
      await action();
    } catch (error) {
      fill(problem, [message(error)]);
    }
    busy = false;
  };
  return { problem, run };
}

/**
 * @param {() => unknown} submit
 * @param {...Child} children
 */
export function form(submit, ...children) {
  const element = h("form", {}, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/** @param {string} label @param {() => unknown} click @param {string} [style] */
export function button(label, click, style) {
  return h("button", { type: "button", class: style, click }, label);
}

/**
 * Opens a dialog, which closes once its action has succeeded.
 * @param {string} title
 * @param {Child[]} body
 * @param {string} verb
 * @param {() => Promise<unknown>} action
 */
export function ask(title, body, verb, action) {
  const { problem, run } = attempts();
  const dialog = h("dialog", { "aria-label": title });
  dialog.addEventListener("close", () => dialog.remove());
  const buttons = h("div", { class: "actions" }, button("Cancel", () => dialog.close()), h("button", { class: "primary" }, verb));
  dialog.append(form(() => run(() => action().then(() => dialog.close())), h("h2", {}, title), ...body, problem, buttons));
  document.body.append(dialog);
  dialog.showModal();
}
