// What the page shows, worked out from the description of a run. Nothing here draws.
"use strict";

const run = JSON.parse(document.getElementById("run").textContent);

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((best, item) => Math.max(best, of(item)), 0);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

const kernels = run.kernels.map((kernel, index) => ({ ...kernel, index, seconds: kernel.milliseconds / 1e3 }));
const timed = kernels.filter((kernel) => kernel.seconds > 0);
const totalSeconds = sum(kernels, (kernel) => kernel.seconds);

// The roofline. Where the device gives no peak, the best rate that a kernel reached stands in for it.
const knownFlops = run.peaks?.flops ?? {};
const bestFlops = most(timed, (kernel) => kernel.flops / kernel.seconds);
const bandwidth = run.peaks?.bytes || most(timed, (kernel) => kernel.bytes / kernel.seconds);

function roofOf(kernel) {
  if (!knownFlops.FP32) return { name: "best seen", flops: bestFlops };
  const multiplies = ["Convolution", "MatMul", "Attention"].includes(kernel.kind);
  const name = Object.keys(knownFlops).find((type) => multiplies && kernel.precision.includes(type)) ?? "FP32";
  return { name, flops: knownFlops[name] };
}

for (const kernel of kernels) {
  kernel.roof = roofOf(kernel);
  const computing = kernel.flops / kernel.roof.flops || 0;
  const moving = kernel.bytes / bandwidth || 0;
  kernel.limit = computing > moving ? "compute" : "memory";
  kernel.floor = Math.max(computing, moving);
  kernel.excess = Math.max(kernel.seconds - kernel.floor, 0);
  kernel.ops = [...new Set(kernel.nodes.map((node) => node.op))].filter(Boolean);
  kernel.words = [kernel.kind, kernel.precision, kernel.tactic, kernel.sizes, ...kernel.ops]
    .concat(kernel.nodes.map((node) => node.name))
    .join("\n")
    .toLowerCase();
}

// Kernels that do the same work in the same way, as the layers of a transformer do.
const families = [...groupBy(kernels, (k) => [k.kind, k.sizes, k.tactic, k.flops, k.bytes].join()).values()];
for (const family of families) for (const kernel of family) kernel.family = family;

// The graph as a list of vertices, in which each input stands just before its first reader, and each output just after
// its last writer. Several kernels may write parts of one tensor.
function listVertices() {
  const vertices = [];
  const writers = new Map();
  const add = (vertex, sources) => {
    Object.assign(vertex, { position: vertices.length, sources: [...new Set(sources)], readers: [] });
    for (const source of vertex.sources) source.readers.push(vertex);
    vertices.push(vertex);
    return vertex;
  };
  const inputs = new Map(run.inputs.map((tensor) => [tensor.name, tensor]));
  const writersOf = (name) => {
    if (!writers.has(name)) writers.set(name, inputs.has(name) ? [add({ ...inputs.get(name), port: "input" }, [])] : []);
    return writers.get(name);
  };
  const lastWriter = new Map(kernels.flatMap((kernel) => kernel.writes.map((name) => [name, kernel])));
  const outputsAfter = groupBy(run.outputs, (tensor) => lastWriter.get(tensor.name));
  const addOutputs = (kernel) => {
    for (const tensor of outputsAfter.get(kernel) ?? []) add({ ...tensor, port: "output" }, writersOf(tensor.name));
  };
  for (const kernel of kernels) {
    add(kernel, kernel.reads.flatMap(writersOf));
    for (const name of kernel.writes) writers.set(name, [...(writers.get(name) ?? []), kernel]);
    addOutputs(kernel);
  }
  addOutputs(undefined);
  return vertices;
}

// A vertex holds a lane, as a branch does in a commit graph, until its last reader.
function assignLanes(vertices) {
  const heldUntil = [];
  for (const vertex of vertices) {
    const free = heldUntil.findIndex((position) => position <= vertex.position);
    vertex.lane = free < 0 ? heldUntil.length : free;
    heldUntil[vertex.lane] = (vertex.readers.at(-1) ?? vertex).position;
  }
  return heldUntil.length;
}

const vertices = listVertices();
const laneCount = assignLanes(vertices);
