// Whether things are getting better. Each plot has its numbers in a table too.
const PLOT = { width: 520, height: 150, left: 70, top: 12, bottom: 22, widestBar: 44 };
const SEVERITIES = ["critical", "warning", "info"];
const total = (counts) => SEVERITIES.reduce((sum, severity) => sum + counts[severity], 0);

// `parts` gives a week's bar from the bottom up, as pairs of a colour's class and a value.
function plot(title, parts, inWords, ...extra) {
  const { weeks } = present.trends;
  const sum = (week) => parts(week).reduce((sum, [, value]) => sum + value, 0);
  const highest = Math.max(1, ...weeks.map(sum));
  const step = Math.min(PLOT.widestBar, (PLOT.width - PLOT.left) / weeks.length);
  const floor = PLOT.top + PLOT.height;
  const bars = weeks.flatMap((week, index) => {
    let y = floor;
    return parts(week).map(([colour, value]) => {
      const height = (value / highest) * PLOT.height;
      y -= height;
      return shape("rect", { class: colour, x: PLOT.left + index * step, y, width: step * 0.8, height },
        shape("title", {}, `Week to ${day(week.end)}: ${inWords(value)}`));
    });
  });
  const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);
  return element("figure", {}, element("figcaption", {}, title),
    bars.length > 0 && shape("svg", { viewBox: `0 0 ${PLOT.width} ${floor + PLOT.bottom}`, role: "img", "aria-label": title }, bars,
      label(PLOT.left - 6, PLOT.top + 8, "end", inWords(highest)), label(PLOT.left - 6, floor, "end", "0"),
      label(PLOT.left, floor + 16, "start", day(weeks[0].end)),
      weeks.length > 3 && label(PLOT.left + weeks.length * step, floor + 16, "end", day(weeks.at(-1).end))),
    ...extra);
}

const key = (colour, text) => element("span", { class: `key ${colour}` }, text);

function trendsView(choice) {
  const { weeks, repeats } = present.trends;
  const bar = (value) => (value === null ? [] : [["info", value]]);
  const has = (field) => weeks.some((week) => week[field] !== null);
  const ofOwner = (week, owner) => (Object.hasOwn(week.by_owner, owner) ? week.by_owner[owner] : 0);
  const owners = [...new Set(weeks.flatMap((week) => Object.keys(week.by_owner)))]
    .filter((owner) => !choice.owner || owner === choice.owner)
    .sort((a, b) => ofOwner(weeks.at(-1), b) - ofOwner(weeks.at(-1), a));
  const byOwner = element("div", { class: "plots" });
  const ownerPlot = (owner) => plot(owner || "No owner", (week) => bar(ofOwner(week, owner)), String,
    note(`${ofOwner(weeks.at(-1), owner)} now. `, owner && link({ owner }, "List them")));
  return [
    element("div", { class: "plots" },
      plot("Open findings by week", (week) => SEVERITIES.map((severity) => [severity, week.open[severity]]), String,
        SEVERITIES.map((severity) => key(severity, severity))),
      plot("Median time to close", (week) => bar(week.median_seconds_to_close), length,
        !has("median_seconds_to_close") && note("No finding has closed yet.")),
      plot("Share of resources that are managed", (week) => bar(week.percent_managed), (value) => `${value}%`,
        !has("percent_managed") && note("Set ", code("drift.unmanaged"), " to have scans look for what no state manages."))),
    heading("What drifts again and again"),
    repeats.length
      ? table(["Resource", "State", "Times in 90 days"], repeats, ({ state, address, times }) => [code(address), stateLink(state), times])
      : note("No resource has drifted twice in 90 days."),
    heading("Open findings by owner"),
    byOwner,
    owners.length ? inParts(byOwner, owners, ownerPlot) : note("Nobody has had an open finding."),
    heading("The numbers"),
    table(["Week to", "Open", "Critical", "Closed", "Median time to close", "Managed"], weeks.toReversed(), (week) => [
      day(week.end), total(week.open), week.open.critical, week.closed,
      week.median_seconds_to_close !== null && length(week.median_seconds_to_close),
      week.percent_managed !== null && `${week.percent_managed}%`,
    ]),
  ];
}
