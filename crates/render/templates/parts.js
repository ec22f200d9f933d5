// What all views are made of. Users' text only ever becomes a text node.
const ROWS_AT_FIRST = 50;
const parsed = new Map();

function data(id) {
  if (!parsed.has(id)) parsed.set(id, JSON.parse(document.getElementById(id).textContent));
  return parsed.get(id);
}

const present = data("present");
const states = new Map(Object.entries(present.states));

function fill(made, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

const element = (name, attributes, ...children) => fill(document.createElement(name), attributes, children);
const shape = (name, attributes, ...children) =>
  fill(document.createElementNS(document.getElementById("blank").namespaceURI, name), attributes, children);
const code = (text) => element("code", {}, text);
const note = (...children) => element("p", { class: "soft" }, ...children);
const heading = (...children) => element("h2", {}, ...children);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const day = (time) => new Date(time).toISOString().slice(0, 10);
const minute = (time) => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

// All that chooses a view is in the fragment, so every view has a link and Back works.
const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const fragment = (choice) => `#${new URLSearchParams(Object.entries(choice).filter(([, value]) => value))}`;
const link = (choice, ...children) => element("a", { href: fragment(choice) }, ...children);
const stateLink = (state) => (states.has(state) ? link({ view: "state", state }, code(state)) : state && code(state));

function length(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= size) ?? [1, "second"];
  return counted(Math.max(0, Math.floor(seconds / size)), unit);
}

// Counted from the reader's clock, since the page may have been open for days.
const since = (time) => `${length((Date.now() - new Date(time)) / 1000)} ago`;
const ago = (time) => element("time", { datetime: time, title: minute(time) }, since(time));

// Puts the first items into `holder`, and returns a line that counts the rest and can show them.
function inParts(holder, items, draw) {
  const count = element("span", {});
  const more = element("button", { type: "button" }, "Show more");
  const line = note(count, " ", more);
  function add() {
    const before = holder.children.length;
    holder.append(...items.slice(before, Math.max(ROWS_AT_FIRST, before * 4)).map(draw));
    count.textContent = `Showing ${holder.children.length} of ${items.length}.`;
    line.hidden = holder.children.length === items.length;
    return holder.children[before];
  }
  more.addEventListener("click", () => fill(add(), { tabindex: -1 }, []).focus());
  add();
  return line;
}

function table(headings, items, cells) {
  const body = element("tbody", {});
  const row = (item) => element("tr", {}, cells(item).map((cell, column) => element("td", { "data-heading": headings[column] }, cell)));
  const head = element("thead", {}, element("tr", {}, headings.map((text) => element("th", {}, text))));
  return element("div", {}, element("table", {}, head, body), inParts(body, items, row));
}

function decision(verb, { by, reason, until }) {
  return `${verb} by ${by} ${until ? `until ${day(until)}` : "with no end date"}${reason ? `: ${reason}` : "."}`;
}

const contains = (texts, wanted) => texts.some((text) => text?.toLowerCase().includes(wanted));
const searchText = (choice) => (choice.text ?? "").trim().toLowerCase();
