// Draws the view that the fragment names, and keeps the controls in step with it.
const VIEWS = new Map([
  ["findings", { title: "Findings", draw: findingsView, controls: ["text", "severity", "owner", "show"] }],
  ["trends", { title: "Trends", draw: trendsView, controls: ["owner"] }],
  ["states", { title: "States", draw: statesView, controls: ["text", "owner"] }],
  ["graph", { title: "Graph", draw: graphView, controls: [] }],
  ["timeline", { title: "Timeline", draw: timelineView, controls: ["text", "owner"] }],
  ["state", { draw: stateView, controls: [] }],
]);
const form = document.getElementById("filters");

function draw() {
  const choice = chosen();
  const view = VIEWS.get(choice.view) ?? VIEWS.get("findings");
  for (const control of form.elements) {
    control.value = choice[control.name] ?? "";
    control.hidden = !view.controls.includes(control.name) || Boolean(choice.finding);
  }
  for (const tab of document.getElementById("views").children) tab.ariaCurrent = tab.textContent === view.title ? "page" : null;
  document.getElementById("view").replaceChildren(...view.draw(choice).filter(Boolean));
}

function showAges() {
  document.getElementById("age").textContent = `, which is ${since(present.time)}`;
  document.getElementById("stale").hidden = Date.now() - new Date(present.time) < present.interval * 1500;
  for (const time of document.querySelectorAll("time[datetime]")) time.textContent = since(time.dateTime);
}

function tile(count, words, colour, choice) {
  return fill(link(choice, element("b", {}, count), words), { class: `tile ${count ? colour : ""}` }, []);
}

const { open, deferred, acknowledged, unchecked } = present.counts;
document.getElementById("tiles").append(
  ...SEVERITIES.map((severity) => tile(open[severity], severity, severity, { severity })),
  tile(total(deferred), "of those deferred", "", { show: "deferred" }),
  tile(total(acknowledged), "acknowledged", acknowledged.critical ? "critical" : "", { show: "acknowledged" }),
  tile(unchecked, "not checked", "warning", { show: "unchecked" }));
document.getElementById("views").append(...[...VIEWS].filter(([, { title }]) => title).map(([view, { title }]) => link({ view }, title)));
const owners = new Set([...states.values()].map(({ status }) => status?.owner).concat(present.findings.map(({ owner }) => owner)));
form.elements.owner.append(...[...owners].filter(Boolean).sort().map((owner) => element("option", {}, owner)));

form.addEventListener("input", ({ target }) => {
  // Only the first letter of a search is a step for Back.
  const goesOnTyping = target.name === "text" && chosen().text;
  history[goesOnTyping ? "replaceState" : "pushState"](null, "", fragment({ ...chosen(), [target.name]: target.value }));
  draw();
});
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", draw);
setInterval(showAges, 60_000);
showAges();
draw();
