// Draws the page. Text from the model only ever becomes text nodes.

const ROW_HEIGHT = 26;
const SVG_TAGS = new Set(["svg", "g", "path", "rect", "circle", "line", "text", "title"]);
const part = (id) => document.getElementById(id);

// make("span.name.dim", { title }, ...children)
function make(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElementNS(part(SVG_TAGS.has(tag) ? "timeline" : "rows").namespaceURI, tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const digits = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const percent = (share) => `${(100 * share || 0).toFixed(share < 0.0995 ? 1 : 0)}%`;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const tensorText = (tensor) => `${tensor.type} ${tensor.shape.map((n) => (n < 0 ? "?" : n)).join("×") || "scalar"}`;

function time(seconds) {
  if (seconds >= 1) return `${digits(seconds)} s`;
  return seconds >= 1e-3 ? `${digits(seconds * 1e3)} ms` : `${(seconds * 1e6).toFixed(seconds < 1e-4 ? 1 : 0)} µs`;
}

function amount(value, unit, format = digits) {
  const power = Math.min(Math.max(Math.floor(Math.log10(value) / 3), 0), 5);
  return `${power ? format(value / 1e3 ** power) : Math.round(value)} ${["", "k", "M", "G", "T", "P"][power]}${unit}`;
}

// Each function here shows a kernel as the chosen one in its own view.
const onChoice = new Map();
let chosen;

function choose(kernel, scroll = "nearest") {
  chosen = kernel;
  for (const show of onChoice.values()) show(kernel, scroll);
}

// Moves the class "chosen" to the nodes that `nodesOf` gives for the chosen kernel.
function markChoice(view, nodesOf) {
  onChoice.set(view, (kernel, scroll) => {
    for (const node of view.querySelectorAll(".chosen")) node.classList.remove("chosen");
    const nodes = nodesOf(kernel).filter(Boolean);
    for (const node of nodes) node.classList.add("chosen");
    if (nodes[0]?.matches(".row")) scrollToRow(nodes[0], scroll);
  });
}

// Unlike scrollIntoView, it leaves the page itself where it is.
function scrollToRow(row, scroll) {
  const list = part("rows");
  const lowest = row.offsetTop + ROW_HEIGHT - list.clientHeight;
  if (list.scrollTop >= lowest && list.scrollTop <= row.offsetTop) return;
  if (scroll === "center") list.scrollTop = row.offsetTop - ROW_HEIGHT * Math.floor(list.clientHeight / ROW_HEIGHT / 2);
  else list.scrollTop = list.scrollTop < lowest ? lowest : row.offsetTop;
}

function drawHeader() {
  document.title = `${run.source} · Stoker`;
  const shown = run.inputs.slice(0, 3).map((tensor) => `${tensor.name} ${tensorText(tensor)}`);
  if (run.inputs.length > shown.length) shown.push(`${run.inputs.length - shown.length} more inputs`);
  part("subject").append(make("h1", {}, run.source), make("p", {}, run.device), make("p", {}, shown.join(" · ")));

  const flops = sum(kernels, (kernel) => kernel.flops);
  const total = (value, label) => make("div", {}, make("dd", {}, value), make("dt", {}, label));
  part("totals").append(
    total(time(run.milliseconds / 1e3), "a run, median"),
    total(count(kernels.length, "kernel"), `from ${count(sum(Object.values(run.operators), Number), "node")}`),
    total(amount((flops / run.milliseconds) * 1e3 || 0, "FLOP/s"), `${amount(flops, "FLOP")} a run`),
    total(percent(1 - sum(kernels, (kernel) => kernel.excess) / totalSeconds), "of the kernels' roofline"),
    total(amount(run.weights.bytes, "B"), `weights; ${amount(run.profiles[0].context_bytes, "B")} a context`),
  );
}

function drawTimeline() {
  const timeline = part("timeline");
  timeline.setAttribute("viewBox", "0 0 1 1");
  const bars = new Map();
  let x = 0;
  for (const kernel of timed) {
    const span = kernel.seconds / totalSeconds;
    const width = span - Math.min(span / 5, 0.001);
    const reached = 1 - kernel.excess / kernel.seconds;
    const bar = make(
      "g",
      { "data-kind": kernel.kind, click: () => choose(kernel, "center") },
      make("title", {}, `${kernel.name}\n${time(kernel.seconds)}`),
      make("rect.excess", { x, width, y: 0, height: 1 }),
      make("rect", { x, width, y: 1 - reached, height: reached }),
    );
    bars.set(kernel, timeline.appendChild(bar));
    x += span;
  }
  markChoice(timeline, (kernel) => [bars.get(kernel)]);

  const kinds = [...groupBy(timed, (kernel) => kernel.kind)]
    .map(([kind, members]) => ({ kind, members, seconds: sum(members, (kernel) => kernel.seconds) }))
    .sort((a, b) => b.seconds - a.seconds);
  for (const { kind, members, seconds } of kinds) {
    const figures = [make("b", {}, percent(seconds / totalSeconds)), make("span.dim", {}, `×${members.length}`)];
    part("kinds").append(make("span", { "data-kind": kind }, make("i.dot"), kind, figures));
  }
  part("kinds").append(make("span.dim.hint", {}, "In order of launch. Width is time; the solid part is the roofline's."));
}

function meter(share, text, ...more) {
  const fill = make("i", { style: `width: ${100 * Math.min(share || 0, 1)}%` });
  return make("span.meter", {}, make("span.figure", {}, text), make("span.track", {}, fill), more);
}

// A long name loses its beginning, which it shares with its neighbours.
const nameCell = (name, title) => make("span.name", { title }, make("bdi", {}, name));

// A row stands for one kernel, or for the sum of several alike.
function kernelRow(members, longest) {
  const [kernel] = members;
  const seconds = sum(members, (member) => member.seconds);
  const reached = sum(members, (member) => member.floor) / seconds;
  const wide = kernel.nodes.some((node) => node.kept_wide);
  return make(
    "div.row",
    { "data-kind": kernel.kind, click: () => choose(kernel) },
    make("span.dim", {}, members.length > 1 ? `×${members.length}` : String(kernel.index)),
    nameCell(kernel.nodes[0]?.name ?? kernel.name, kernel.name),
    make("span.dim", {}, kernel.ops.join(" ")),
    make("span", {}, make(wide ? "span.chip.wide" : "span.chip", {}, kernel.precision)),
    meter(seconds / longest, kernel.calls ? time(seconds) : "not run"),
    seconds ? meter(reached, percent(reached), make("span.dim.limit", {}, kernel.limit)) : make("span"),
  );
}

function portRow(port) {
  const description = make("span.dim", {}, `${port.port} ${tensorText(port)}`);
  return make("div.row.port", {}, make("span"), nameCell(port.name, port.name), description);
}

// Returns the lanes, and the edges that touch each vertex.
function drawLanes() {
  const pitch = Math.min(13, 150 / laneCount);
  const x = (vertex) => 16 + pitch * vertex.lane;
  const y = (vertex) => ROW_HEIGHT * (vertex.position + 0.5);
  const edges = new Map(vertices.map((vertex) => [vertex, []]));
  const lanes = make("svg.lanes", { width: 20 + pitch * laneCount, height: ROW_HEIGHT * vertices.length });
  for (const to of vertices) {
    for (const from of to.sources) {
      const bend = y(to) - ROW_HEIGHT / 2;
      const d = `M${x(from)},${y(from)} V${y(to) - ROW_HEIGHT} C${x(from)},${bend} ${x(to)},${bend} ${x(to)},${y(to)}`;
      const edge = lanes.appendChild(make("path", { d }));
      edges.get(from).push(edge);
      edges.get(to).push(edge);
    }
  }
  for (const vertex of vertices)
    lanes.append(make("circle", { cx: x(vertex), cy: y(vertex), r: 4.5, "data-kind": vertex.kind ?? "port" }));
  return { lanes, edges };
}

const TABS = new Map([
  ["Graph", null],
  ["Slowest", (kernel) => kernel.seconds],
  ["Most to gain", (kernel) => kernel.excess],
]);
let tab = "Graph";
let listed = [];

function drawRows() {
  const wanted = part("filter").value.toLowerCase().split(/\s+/);
  const matches = (kernel) => wanted.every((word) => kernel.words.includes(word));
  const rank = TABS.get(tab);
  const entries = (rank ? families : kernels.map((kernel) => [kernel]))
    .map((members) => members.filter(matches))
    .filter((members) => members.length);
  if (rank) entries.sort((a, b) => sum(b, rank) - sum(a, rank));
  listed = entries.map(([kernel]) => kernel);

  const longest = most(entries, (members) => sum(members, (kernel) => kernel.seconds));
  const rows = entries.map((members) => kernelRow(members, longest));
  const rowOf = new Map(entries.flatMap((members, at) => members.map((kernel) => [kernel, rows[at]])));
  const graph = !rank && rows.length === kernels.length ? drawLanes() : null;
  const content = graph ? [graph.lanes, vertices.map((vertex) => rowOf.get(vertex) ?? portRow(vertex))].flat() : rows;
  part("rows").replaceChildren(make("div", {}, content.length ? content : make("p.dim.empty", {}, "No kernel matches.")));
  part("rows").scrollTop = 0;
  part("kernels").style.setProperty("--lanes", `${graph?.lanes.getAttribute("width") ?? 6}px`);
  for (const button of part("tabs").children) button.setAttribute("aria-pressed", button.textContent === tab);
  markChoice(part("rows"), (kernel) => [rowOf.get(kernel), ...(graph?.edges.get(kernel) ?? [])]);
}

function setUpList() {
  for (const name of TABS.keys()) {
    const click = () => {
      tab = name;
      drawRows();
      choose(TABS.get(tab) ? (listed[0] ?? chosen) : chosen, "center");
    };
    part("tabs").append(make("button", { click }, name));
  }
  part("filter").addEventListener("input", () => {
    drawRows();
    choose(listed[0] ?? chosen);
  });
  document.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const at = listed.findIndex((kernel) => kernel === chosen || (TABS.get(tab) && kernel.family === chosen.family));
    choose(listed[at + step] ?? chosen);
  });
  drawRows();
}

function drawRoofline() {
  const [left, right, top, bottom] = [46, 382, 26, 202];
  const points = families
    .map((family) => ({ ...family[0], seconds: sum(family, (kernel) => kernel.seconds) }))
    .filter((point) => point.flops && point.bytes && point.seconds)
    .map((point) => ({ ...point, x: point.flops / point.bytes, y: (point.flops * point.family.length) / point.seconds }))
    .sort((a, b) => b.seconds - a.seconds);
  const plot = part("roofline");
  if (!points.length) return plot.parentNode.remove();
  const roofs = [...new Map(points.map(({ roof }) => [roof.flops, roof])).values()];

  // A logarithmic scale over whole decades, of which it shows at most six.
  const scale = (values, from, to) => {
    const high = Math.ceil(Math.log10(Math.max(...values) * 1.5));
    const low = Math.max(Math.floor(Math.log10(Math.min(...values))), high - 6);
    const place = (value) => from + ((to - from) * Math.max(Math.log10(value) - low, 0)) / (high - low);
    return Object.assign(place, { ticks: Array.from({ length: high - low + 1 }, (_, k) => 10 ** (low + k)) });
  };
  const x = scale([...points.map((point) => point.x), ...roofs.map((roof) => roof.flops / bandwidth)], left, right);
  const y = scale([...points.map((point) => point.y), ...roofs.map((roof) => roof.flops)], bottom, top);
  const label = (text, x, y, anchor) => make("text", { x, y, "text-anchor": anchor }, text);
  for (const tick of x.ticks) {
    plot.append(make("line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom }));
    plot.append(label(tick < 1 ? tick.toPrecision(1) : amount(tick, "", Math.round), x(tick), bottom + 13, "middle"));
  }
  for (const tick of y.ticks) {
    plot.append(make("line", { x1: left, x2: right, y1: y(tick), y2: y(tick) }));
    plot.append(label(amount(tick, "", Math.round), left - 6, y(tick) + 3, "end"));
  }
  plot.append(label("FLOP/s", left - 6, top - 11, "end"), label("FLOPs per byte", (left + right) / 2, bottom + 27, "middle"));
  plot.append(label(`memory ${amount(bandwidth, "B/s")}`, right, top - 11, "end"));
  const start = Math.max(x.ticks[0], y.ticks[0] / bandwidth);
  for (const { name, flops } of roofs) {
    const from = Math.min(start, flops / bandwidth);
    plot.append(make("path", { d: `M${x(from)},${y(from * bandwidth)} L${x(flops / bandwidth)},${y(flops)} H${right}` }));
    plot.append(label(`${name} ${amount(flops, "FLOP/s")}`, right - 2, y(flops) - 4, "end"));
  }
  const dots = new Map();
  for (const point of points) {
    const r = 2 + 14 * Math.sqrt(point.seconds / totalSeconds);
    const click = () => choose(point.family[0], "center");
    const dot = make("circle", { cx: x(point.x), cy: y(point.y), r, "data-kind": point.kind, click }, make("title", {}, point.name));
    dots.set(point.family, plot.appendChild(dot));
  }
  markChoice(plot, (kernel) => [dots.get(kernel.family)]);
}

function drawDetails(kernel) {
  const link = (vertex) =>
    vertex.port
      ? make("span.chip", {}, vertex.name)
      : make("button.chip", { title: vertex.name, click: () => choose(vertex, "center") }, String(vertex.index));
  const rate = (total, unit) => `${amount(total, unit)} at ${amount(total / kernel.seconds || 0, `${unit}/s`)}`;
  const calls = kernel.calls > 1 ? ` in ${kernel.calls} calls` : "";
  const facts = [
    ["Time", kernel.calls ? `${time(kernel.seconds)}${calls}, ${percent(kernel.seconds / totalSeconds)} of all` : "not run"],
    ["Roofline", kernel.calls && `${time(kernel.floor)}, set by ${kernel.limit}`],
    ["Computes", kernel.flops && rate(kernel.flops, "FLOP")],
    ["Moves", kernel.bytes && rate(kernel.bytes, "B")],
    ["Problem", kernel.sizes],
    ["Tactic", kernel.tactic],
    ["Reads", kernel.sources.length && kernel.sources.map(link)],
    ["Feeds", kernel.readers.length && kernel.readers.map(link)],
    ["Alike", kernel.family.length > 1 && count(kernel.family.length, "kernel")],
  ];
  const source = (node) => {
    const reason = node.kept_wide && make("em", {}, `Stays wide: ${node.kept_wide}`);
    return make("li", {}, make("span.dim", {}, node.op), nameCell(node.name, node.name), reason);
  };
  part("details").dataset.kind = kernel.kind;
  part("details").replaceChildren(
    make("h2", {}, make("i.dot"), `${kernel.index}  ${kernel.kind}`, make("span.chip", {}, kernel.precision)),
    make("dl", {}, facts.flatMap(([name, value]) => (value ? [make("dt", {}, name), make("dd", {}, value)] : []))),
    make("h3", {}, `From ${count(kernel.nodes.length, "node")}`),
    make("ul", {}, kernel.nodes.map(source)),
  );
}

function drawMethod() {
  const notes = [
    `Each kernel is timed alone and repeatedly; together they take ${time(totalSeconds)}.`,
    "Its roofline is the longer of its FLOPs at the peak for its precision and its bytes at the peak of memory;",
    "one whose data stays in the cache can pass 100%.",
    run.peaks ? `${run.peaks.source}.` : "",
    knownFlops.FP32 ? "" : "Where this device gives no peak, the best rate of any kernel here stands in for it.",
    `Written by Stoker ${run.version}.`,
  ];
  part("method").append(notes.filter(Boolean).join(" "));
}

drawHeader();
drawMethod();
if (kernels.length) {
  drawTimeline();
  drawRoofline();
  setUpList();
  onChoice.set(part("details"), drawDetails);
  choose(kernels.reduce((worst, kernel) => (kernel.excess > worst.excess ? kernel : worst)), "center");
}
