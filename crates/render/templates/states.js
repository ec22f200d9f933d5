// The list of states, one state's page, and the timeline.
const SCANNED = { never: "never", partly: "in part", overdue: "overdue" };

function statesTable(rows) {
  return table(["State", "Owner", "Last write checked", "Last scan", "Resources read", "Open findings", "Lock"], rows, (row) => {
    const problem = SCANNED[row.scanned];
    const { checked, unchecked } = row.coverage;
    return [
      [stateLink(row.state), row.muted && element("span", { class: "soft" }, " muted")],
      row.owner,
      row.last_check ? ago(row.last_check) : "no write seen yet",
      [row.last_scan && ago(row.last_scan), " ", problem && element("span", { class: "warning tone" }, problem)],
      row.last_scan ? element("span", { class: unchecked ? "warning tone" : "" }, `${checked} of ${checked + unchecked}`) : "none",
      row.open,
      row.lock?.who,
    ];
  });
}

function statesView(choice) {
  const needsALook = (row) => Number(row.scanned !== "on_time" || row.coverage.unchecked > 0 || Boolean(row.lock));
  const rows = [...states.values()].map(({ status }) => status).filter(Boolean)
    .filter((row) => contains([row.state, row.owner], searchText(choice)) && (!choice.owner || row.owner === choice.owner))
    .sort((a, b) => needsALook(b) - needsALook(a) || b.open - a.open);
  const elsewhere = present.findings.filter(SHOWN[""]).filter(({ state }) => !states.get(state)?.status).length;
  return [
    ...present.mutes.map((mute) => note(code(mute.subject), " ", decision("was muted", mute))),
    rows.length ? statesTable(rows) : note(states.size ? "No state matches." : "No state has been seen yet."),
    elsewhere > 0 && note(`${counted(elsewhere, "more open finding")} about a whole bucket, or about a state that is gone.`),
  ];
}

function eventsTable(events) {
  if (events.length === 0) return note("Nothing is known to have happened.");
  return table(["When", "What", "Where", "Who"], events, ({ at, what, state, address, who }) =>
    [element("time", {}, minute(at * 1000)), what, [stateLink(state), address && element("div", {}, code(address))].filter(Boolean), who]);
}

function stateView({ state }) {
  if (!states.has(state)) return [note("No such state is known.")];
  const { status } = states.get(state);
  const findings = present.findings.filter((finding) => finding.state === state);
  return [
    heading(code(state)),
    status ? statesTable([status]) : note("It has not been scanned."),
    ...(findings.length ? cards(findings) : [note("It has no open finding.")]),
    ...(linked.includes(state) ? graphView({ state }) : []),
    heading("History"),
    element("div", { id: "history" }, eventsTable(data("events").filter((event) => event.state === state))),
  ];
}

function timelineView(choice) {
  const text = searchText(choice);
  return [eventsTable(data("events").filter(({ what, state, address, who }) =>
    contains([what, state, address, who], text) && (!choice.owner || states.get(state)?.status?.owner === choice.owner)))];
}
