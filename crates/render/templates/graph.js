// Draws which state reads which, in columns: each state stands to the right of those that it reads.
// More linked states than this can't be read in one picture, so only one state's neighbours are drawn.
const DRAWN_WHOLE = 40;
const BOX = { width: 220, height: 26, column: 280, row: 34, margin: 12, characters: 28 };

const readers = new Map();
for (const [name, { reads }] of states) {
  for (const source of reads) readers.set(source, [...(readers.get(source) ?? []), name]);
}
const linked = [...states.keys()].filter((name) => readers.has(name) || states.get(name).reads.length);

function shape(name, attributes, ...children) {
  const made = document.createElementNS(document.getElementById("graph").namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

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

function box(name, { x, y }, chosen) {
  const { severity, exists } = states.get(name);
  const classes = [severity, exists ? "" : "missing", name === chosen ? "chosen" : ""].join(" ");
  const made = shape("g", { class: classes, transform: `translate(${x} ${y})`, tabindex: 0, role: "button" },
    shape("title", {}, exists ? name : `${name} (not among the watched states)`),
    shape("rect", { width: BOX.width, height: BOX.height, rx: 5 }),
    shape("text", { x: 8, y: 17 }, label(name)));
  made.addEventListener("click", () => choose(name));
  made.addEventListener("keydown", (event) => event.key === "Enter" && choose(name));
  return made;
}

function arrow(from, to, isBehind) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  // An arrow that passes a column bends into the gap between its rows.
  const bend = x2 - x1 > BOX.column && y1 === y2 ? BOX.row * 0.7 : 0;
  return shape("path", { class: isBehind ? "behind" : "", d: `M${x1} ${y1}C${x1 + 40} ${y1 + bend} ${x2 - 40} ${y2 + bend} ${x2} ${y2}` });
}

function drawGraph(chosen) {
  const graph = document.getElementById("graph");
  const note = document.getElementById("graph-note");
  graph.parentElement.hidden = linked.length === 0;
  if (linked.length === 0) {
    note.textContent = "No state is known to read another's outputs.";
    return;
  }
  const readCount = (name) => readers.get(name)?.length ?? 0;
  const mostRead = linked.reduce((most, name) => (readCount(name) > readCount(most) ? name : most));
  const centre = linked.length <= DRAWN_WHOLE ? undefined : states.has(chosen) ? chosen : mostRead;
  const columns = centre ? columnsAround(centre) : allColumns();
  const places = new Map(columns.flatMap((names, column) =>
    names.map((name, row) => [name, { x: BOX.margin + column * BOX.column, y: BOX.margin + row * BOX.row }])));
  const arrows = [...places].flatMap(([name, place]) => states.get(name).reads
    .filter((source) => places.has(source) && (!centre || [name, source].includes(centre)))
    .map((source) => arrow(places.get(source), place, states.get(name).behind.includes(source))));
  const head = shape("marker", { id: "arrow", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" }, shape("path", { d: "M0 0L8 4L0 8z" }));
  graph.setAttribute("width", 2 * BOX.margin + (columns.length - 1) * BOX.column + BOX.width);
  graph.setAttribute("height", 2 * BOX.margin + Math.max(...columns.map((names) => names.length)) * BOX.row);
  graph.replaceChildren(head, ...arrows, ...[...places].map(([name, place]) => box(name, place, chosen ?? centre)));
  graph.parentElement.scrollTop = 0;
  const scope = centre ? `${linked.length} states are linked. Shown: ${label(centre)}, which reads ${states.get(centre).reads.length} and is read by ${readCount(centre)}. ` : "";
  note.textContent = `${scope}An arrow leads to the state that reads, and is dashed if that state needs an apply. Choose a state to see its ${centre ? "neighbours and " : ""}history.`;
}

drawGraph();
