// Draws which state reads which, in columns: each state stands to the right of those that it reads.
// More linked states than this can't be read in one picture, so only one state's neighbours are drawn.
const DRAWN_WHOLE = 40;
const BOX = { width: 220, height: 26, column: 280, row: 34, margin: 12, characters: 28 };

const readers = new Map();
for (const [name, { reads }] of states) {
  for (const source of reads) readers.set(source, [...(readers.get(source) ?? []), name]);
}
const linked = [...states.keys()].filter((name) => readers.has(name) || states.get(name).reads.length);

function allColumns() {
  const depths = new Map();
  function depth(name) {
    if (!depths.has(name)) {
      // Set first, since states may read each other.
      depths.set(name, -1);
      depths.set(name, 1 + Math.max(-1, ...states.get(name).reads.map(depth)));
    }
    return depths.get(name);
  }
  const columns = [];
  for (const name of linked) (columns[depth(name)] ??= []).push(name);
  return columns.filter(Boolean);
}

function columnsAround(centre) {
  const sources = states.get(centre).reads.filter((name) => name !== centre);
  const others = (readers.get(centre) ?? []).filter((name) => name !== centre && !sources.includes(name));
  const isBehind = (name) => Number(states.get(name).behind.includes(centre));
  return [sources, [centre], others.sort((a, b) => isBehind(b) - isBehind(a))].filter((column) => column.length);
}

function label(name) {
  const key = name.replace(/^\w+:\/\/[^/]+\//, "").replace(/(\/terraform)?\.tfstate$/, "");
  return key.length > BOX.characters ? `…${key.slice(1 - BOX.characters)}` : key;
}

function box(name, { x, y }, isChosen) {
  const { severity, exists } = states.get(name);
  const classes = [severity, exists ? "" : "missing", isChosen ? "chosen" : ""].join(" ");
  return shape("a", { class: classes, transform: `translate(${x} ${y})`, href: fragment({ view: "state", state: name }) },
    shape("title", {}, exists ? name : `${name} (not among the watched states)`),
    shape("rect", { width: BOX.width, height: BOX.height, rx: 5 }),
    shape("text", { x: 8, y: 17 }, label(name)));
}

function arrow(from, to, classes) {
  const start = { x: from.x + BOX.width, y: from.y + BOX.height / 2 };
  const end = { x: to.x, y: to.y + BOX.height / 2 };
  const gap = BOX.column - BOX.width;
  const curve = (a, b) => `C${a.x + gap / 2} ${a.y} ${b.x - gap / 2} ${b.y} ${b.x} ${b.y}`;
  if (to.x - from.x === BOX.column) return shape("path", { class: classes, d: `M${start.x} ${start.y}${curve(start, end)}` });
  // An arrow that passes a column runs between its rows, where it touches no box.
  const y = from.y + (BOX.height + BOX.row) / 2;
  const enters = { x: start.x + gap, y };
  const leaves = { x: end.x - gap, y };
  return shape("path", { class: classes, d: `M${start.x} ${start.y}${curve(start, enters)}H${leaves.x}${curve(leaves, end)}` });
}

function graphView({ state }) {
  if (linked.length === 0) return [note("No state is known to read another's outputs.")];
  const readCount = (name) => readers.get(name)?.length ?? 0;
  const mostRead = linked.reduce((most, name) => (readCount(name) > readCount(most) ? name : most));
  const centre = linked.length <= DRAWN_WHOLE ? undefined : states.has(state) ? state : mostRead;
  const columns = centre ? columnsAround(centre) : allColumns();
  const places = new Map(columns.flatMap((names, column) =>
    names.map((name, row) => [name, { x: BOX.margin + column * BOX.column, y: BOX.margin + row * BOX.row }])));
  const classes = (name, source) =>
    `${states.get(name).behind.includes(source) ? "behind" : ""} ${[name, source].includes(state) ? "chosen" : ""}`;
  const arrows = [...places].flatMap(([name, place]) => states.get(name).reads
    .filter((source) => places.has(source) && (!centre || [name, source].includes(centre)))
    .map((source) => arrow(places.get(source), place, classes(name, source))));
  const head = shape("marker", { id: "arrow", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" }, shape("path", { d: "M0 0L8 4L0 8z" }));
  const width = 2 * BOX.margin + (columns.length - 1) * BOX.column + BOX.width;
  const height = 2 * BOX.margin + Math.max(...columns.map((names) => names.length)) * BOX.row;
  const boxes = [...places].map(([name, place]) => box(name, place, name === (state ?? centre)));
  const scope = centre ? `${linked.length} states are linked, so this shows only ${label(centre)} and its neighbours. ` : "";
  return [
    note(`${scope}An arrow leads to the state that reads, and is dashed if that state needs an apply. A dashed box is not watched.`),
    note("A box has the colour of its worst finding: ", SEVERITIES.map((severity) => key(severity, severity)), key("", "none")),
    element("div", { class: "scroll" }, shape("svg", { id: "graph", role: "group", "aria-label": "Which state reads which", width, height }, head, arrows, boxes)),
  ];
}
