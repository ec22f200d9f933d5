// The filter, the search by id, and each state's history. Users' text is only ever set as textContent.
const states = new Map(Object.entries(JSON.parse(document.getElementById("states").textContent)));
const form = document.getElementById("filters");
const MATCHES_SHOWN = 50;

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function choose(name) {
  const panel = document.getElementById("chosen");
  const events = (states.get(name)?.history ?? []).map(([when, what]) => element("li", element("time", when), what));
  panel.querySelector("code").textContent = name;
  panel.querySelector("ul").replaceChildren(...(events.length ? events : [element("li", "Nothing is known.")]));
  panel.hidden = false;
  drawGraph(name);
  panel.scrollIntoView({ block: "nearest" });
}

function findResources(text) {
  const found = [];
  for (const [name, { resources }] of text.length < 3 ? [] : states) {
    for (const texts of resources) {
      if (texts.some((one) => one.toLowerCase().includes(text))) found.push([name, ...texts]);
    }
  }
  const isExact = (match) => match.some((one) => one.toLowerCase() === text);
  const shown = [...found.filter(isExact), ...found.filter((match) => !isExact(match))].slice(0, MATCHES_SHOWN);
  const panel = document.getElementById("found");
  panel.hidden = found.length === 0;
  panel.querySelector("p").textContent =
    `Managed resources that match: ${found.length}${found.length > shown.length ? `, of which ${shown.length} are shown` : ""}`;
  panel.querySelector("ul").replaceChildren(...shown.map(([name, address, id, arn]) => {
    const state = element("button", element("code", name));
    state.dataset.state = "";
    return element("li", element("b", element("code", address)), " in ", state, " ", element("code", id || arn));
  }));
  return new Set(found.map(([name]) => name));
}

function filter() {
  const { text, severity, acknowledged } = form.elements;
  const wanted = text.value.trim().toLowerCase();
  const managing = findResources(wanted);
  for (const row of document.querySelectorAll("[data-row]")) {
    const matches = row.textContent.toLowerCase().includes(wanted) || managing.has(row.querySelector("[data-state]")?.textContent);
    row.hidden = !matches
      || Boolean(severity.value && row.dataset.severity && row.dataset.severity !== severity.value)
      || ("acknowledged" in row.dataset && !acknowledged.checked);
  }
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-state]");
  if (button) choose(button.textContent);
});
filter();
