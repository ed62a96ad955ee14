// What every view uses: elements, requests, the address and notices.

const SVG = new Set(["svg", "g", "image", "line", "circle", "title", "polygon", "text"]);

/** An element. Strings become text nodes, so nothing that a user named is ever parsed as HTML. */
export function el(tag, attributes = {}, ...children) {
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const search = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));

export async function api(path, query = {}, method = "GET", body = undefined) {
  const reply = await fetch(`api/${path}?${search(query)}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const content = await reply.json().catch(() => ({ error: "The server failed. See its log." }));
  if (!reply.ok) throw new Error(content.error);
  return content;
}

export const here = () => Object.fromEntries(new URLSearchParams(location.search));
export const address = (values) => `?${search(values)}`;

export function go(values) {
  history.pushState(null, "", typeof values === "string" ? values : address(values));
  dispatchEvent(new PopStateEvent("popstate"));
}

export function notice(text) {
  const box = document.getElementById("notice");
  box.textContent = text ?? "";
  box.hidden = !text;
}

/** A labelled list that puts its choice in the address. `options` are [value, text] pairs. */
export function choice(label, name, options, current, resets = ["page"]) {
  const onchange = ({ target }) => {
    const cleared = Object.fromEntries(resets.map((each) => [each, null]));
    go({ ...here(), ...cleared, [name]: options[target.selectedIndex][0] });
  };
  const items = options.map(([value, text]) =>
    el("option", { selected: String(value) === String(current ?? null) }, text),
  );
  return el("label", {}, el("span", {}, label), el("select", { name, onchange }, items));
}

export const table = (head, rows) =>
  el(
    "div",
    { class: "scroll" },
    el(
      "table",
      {},
      el("thead", {}, el("tr", {}, head.map((name) => el("th", {}, name)))),
      el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell ?? "–"))))),
    ),
  );

export const keyButton = (text, key, onclick, kind) =>
  el("button", { onclick, class: kind, "aria-keyshortcuts": key }, text, el("kbd", { "aria-hidden": "true" }, key));

/** `keys` are by the key's name in lower case. In a field, Enter and Escape only leave it. */
export function onKeys(keys, signal) {
  const listener = (event) => {
    // The digits by their place, since some layouts need Shift for them.
    const action = keys[/^Digit([1-9])$/.exec(event.code)?.[1] ?? event.key.toLowerCase()];
    if (event.target.matches("input")) {
      if (["Enter", "Escape"].includes(event.key)) event.target.blur();
    } else if (action && !(event.ctrlKey || event.metaKey || event.altKey)) {
      event.preventDefault();
      document.activeElement.blur(); // or Space would also press the last button
      action(event);
    }
  };
  addEventListener("keydown", listener, { signal });
}

export const badge = (text) => el("span", { class: `badge ${text}` }, text);
export const hash = (text) => text && el("code", { title: text }, text.slice(0, 8));
export const tag = (action) => action || "no tag";
export const fileName = (source) => source.split("/").at(-1);
export const empty = (text) => el("p", { class: "empty" }, text);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
