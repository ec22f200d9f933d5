// The open findings, and the search for a managed resource.
const LEAST_SEARCHED = 3;

function command(text) {
  const block = element("pre", {}, text);
  const copy = element("button", { type: "button" }, "Copy");
  copy.addEventListener("click", async () => {
    getSelection().selectAllChildren(block);
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
  });
  return element("div", { class: "command" }, block, copy);
}

function placeInCode({ file, line, url, outdated }) {
  const place = code(`${file}:${line}`);
  const isOnTheWeb = /^https?:\/\//.test(url ?? "");
  return note("Its code is at ", isOnTheWeb ? element("a", { href: url, rel: "noreferrer" }, place) : place,
    outdated ? ", though the state has been written since that was recorded." : ".");
}

function card(finding) {
  const steps = finding.steps.map((step) => element("div", {}, element("p", {}, step.purpose), step.command && command(step.command)));
  return element("article", { class: finding.severity },
    element("span", { class: "tone" }, finding.severity), " ", element("b", {}, code(finding.address ?? finding.kind)),
    note(`${finding.kind} · `, stateLink(finding.state), finding.owner && ` · ${finding.owner}`, " · found ", ago(finding.since), " · ",
      link({ finding: finding.id }, finding.id)),
    element("p", {}, finding.message),
    finding.acknowledged && note(decision("Acknowledged", finding.acknowledged)),
    finding.deferred && note(decision("Deferred", finding.deferred)),
    finding.changes.length > 0 && table(["Attribute", "In the state", "In the cloud"], finding.changes, (sides) => sides.map(code)),
    finding.truncated && note("Some changes or values were too long to keep. ", code("tfwarden drift"), " shows them all."),
    finding.facts.map((fact) => note(fact)),
    finding.code && placeInCode(finding.code),
    steps.length > 0 && element("details", chosen().finding ? { open: "" } : {}, element("summary", {}, "What to do"), steps));
}

function cards(findings) {
  const list = element("div", {});
  return [list, inParts(list, findings, card)];
}

// What has that very id or ARN comes before what only contains it.
function resourcesThatMatch(text) {
  const found = [];
  for (const [state, resources] of text.length < LEAST_SEARCHED ? [] : Object.entries(data("resources"))) {
    for (const [address, id, arn] of resources.filter((texts) => contains(texts, text))) {
      found.push({ state, address, id: id || arn, rank: [arn, id, address].findIndex((one) => one.toLowerCase() === text) });
    }
  }
  return found.sort((a, b) => (a.rank < 0) - (b.rank < 0) || a.rank - b.rank);
}

const SHOWN = {
  "": (finding) => finding.kind !== "unchecked" && !finding.acknowledged,
  deferred: (finding) => finding.kind !== "unchecked" && finding.deferred,
  acknowledged: (finding) => finding.kind !== "unchecked" && finding.acknowledged,
  unchecked: (finding) => finding.kind === "unchecked",
  all: () => true,
};

function findingsView(choice) {
  if (choice.finding) {
    const finding = present.findings.find(({ id }) => id === choice.finding);
    return [finding ? card(finding) : note("This finding is no longer open. The timeline says how it ended.")];
  }
  const text = searchText(choice);
  const resources = resourcesThatMatch(text);
  const places = new Set(resources.map(({ state, address }) => `${state} ${address}`));
  const matching = present.findings.filter((one) =>
    (!choice.severity || one.severity === choice.severity) && (!choice.owner || one.owner === choice.owner)
    && (contains([one.id, one.state, one.address, one.owner, one.kind, one.message, ...one.changes.flat()], text)
      || places.has(`${one.state} ${one.address}`)));
  const findings = matching.filter(SHOWN[choice.show ?? ""] ?? SHOWN.all);
  const others = matching.length - findings.length;
  const isFiltered = text || choice.severity || choice.owner || choice.show;
  const count = findings.length ? `${counted(findings.length, "finding")}.` : isFiltered ? "No finding matches." : "No finding is open.";
  return [
    element("p", { class: "soft", role: "status" }, count,
      others > 0 && [" ", link({ ...choice, show: "all" }, `Show all, which adds ${others}`), "."]),
    ...cards(findings),
    text.length >= LEAST_SEARCHED && element("div", { id: "found" }, heading("Managed resources that match"), resources.length
      ? table(["Address", "State", "Id"], resources, ({ state, address, id }) => [code(address), stateLink(state), code(id)])
      : note("No state manages a resource with this in its address, id or ARN.")),
  ];
}
