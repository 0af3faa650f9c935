// Draws a graph, to scroll, zoom and search.

import { element, make } from "../common/shell.js";

/**
 * @typedef {{ name: string, label: string, type: string, sources: number[], backend: string }} Box
 * @typedef {{ x: number, y: number }} Point
 */

const [WIDTH, HEIGHT] = [176, 42];
const READABLE = 0.9;
const view = element("graph");
/** @type {Box[]} */
let boxes = [];
let chosen = -1;
let size = { width: WIDTH, height: HEIGHT };
/** @type {Worker | undefined} */
let worker;

/** @param {string} backend Its key has its title and its colour. */
const keyOf = (backend) => element(`key-${backend}`);

/** @type {Record<string, Box[]>} The file's operators and the compiled nodes, by the values of `#level`. */
let graphs = {};

const isEnd = (/** @type {Box} */ { name }) => name === "input" || name === "output";
const shortened = (/** @type {string} */ text, most = 22) =>
  text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text;
const shapeOf = (/** @type {Box[]} */ all) => JSON.stringify(all.map((box) => ({ ...box, backend: "" })));

/** @param {Record<string, Box[]>} given */
export function showGraphs(given) {
  graphs = given;
  const before = shapeOf(boxes);
  boxes = graphs[element("level").value] ?? [];
  if (shapeOf(boxes) === before) return colour(); // the visitor keeps their place
  chosen = -1;
  view.replaceChildren();
  element("node").textContent = `Laying out ${boxes.length} nodes…`;
  worker?.terminate();
  worker = new Worker(new URL("layout.js", import.meta.url), { type: "module" });
  worker.onmessage = ({ data }) => {
    worker?.terminate();
    if (data.error || !boxes.length) element("node").textContent = data.error ?? "Nothing is compiled yet.";
    else draw(data);
  };
  worker.postMessage({ sources: boxes.map(({ sources }) => sources), width: WIDTH, height: HEIGHT });
}

/** @param {{ size: { width: number, height: number }, places: Point[], edges: Point[][] }} layout */
function draw({ size: { width, height }, places, edges }) {
  size = { width, height };
  const d = edges.map((points) => `M${points.map(({ x, y }) => `${x} ${y}`).join("L")}`).join("");
  const svg = make(
    "svg:svg",
    { viewBox: `0 0 ${width} ${height}`, style: `--width: ${width}px` },
    make("svg:path", { d }),
  );
  for (const [i, box] of boxes.entries()) {
    const rx = isEnd(box) ? HEIGHT / 2 : 7;
    const node = make(
      "svg:g",
      { transform: `translate(${places[i].x} ${places[i].y})` },
      make("svg:rect", { x: -WIDTH / 2, y: -HEIGHT / 2, width: WIDTH, height: HEIGHT, rx }),
      make("svg:text", { y: -3 }, shortened((isEnd(box) && box.label) || box.name)),
      make("svg:text", { y: 13 }, shortened(box.type, 28)),
    );
    node.onclick = () => choose(i);
    svg.append(node);
  }
  view.replaceChildren(svg);
  element("node").textContent = `${boxes.length} nodes. Choose one to see where it came from.`;
  colour();
  zoomTo(Math.log2(READABLE));
  centre(svg.querySelector("g"));
}

function colour() {
  for (const [i, node] of view.querySelectorAll("g").entries()) {
    const { backend } = boxes[i];
    node.setAttribute("class", i === chosen ? `${backend} chosen` : backend);
    node.style.cssText = keyOf(backend)?.style.cssText ?? "";
  }
}

/** @param {Element} node */
function centre(node) {
  const [inner, outer] = [node.getBoundingClientRect(), view.getBoundingClientRect()];
  view.scrollBy(
    inner.x - outer.x + (inner.width - outer.width) / 2,
    inner.y - outer.y + (inner.height - outer.height) / 2,
  );
}

/** @param {number} index */
function choose(index) {
  const node = view.querySelectorAll("g")[index];
  if (!node) return;
  chosen = index;
  colour();
  const { name, type, label, backend } = boxes[index];
  const [title, origin] = isEnd(boxes[index]) ? [`${name} ${label}`.trim()] : [name, label];
  const where = backend && `on ${keyOf(backend).textContent}`;
  element("node").textContent = [`Node ${index}: ${title}`, type, where, origin && `from ${origin}`]
    .filter(Boolean)
    .join(", ");
  centre(node);
}

view.onkeydown = (/** @type {KeyboardEvent} */ event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  choose(chosen + step);
};

element("find").onkeydown = (/** @type {KeyboardEvent} */ { key }) => {
  if (key !== "Enter") return;
  const wanted = element("find").value.toLowerCase();
  const found = [...boxes.keys()].filter((i) =>
    `${boxes[i].name} ${boxes[i].label} ${boxes[i].backend}`.toLowerCase().includes(wanted),
  );
  if (found.length) choose(found.find((i) => i > chosen) ?? found[0]);
  else element("node").textContent = "No node has that in its name, its source or its backend.";
};

/** @param {number} power Of two. The least that it takes is the one at which the whole graph fits. */
function zoomTo(power) {
  const whole = Math.min(view.offsetWidth / size.width, view.offsetHeight / size.height) * 0.99;
  const least = Math.log2(Math.min(whole, READABLE));
  Object.assign(element("zoom"), { min: least, value: Math.max(power, least) });
  const middle = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
  view.style.setProperty("--zoom", 2 ** element("zoom").value);
  view.scrollTo(
    (view.scrollWidth - view.clientWidth) / 2,
    middle * view.scrollHeight - view.clientHeight / 2,
  );
}

element("zoom").oninput = () => zoomTo(Number(element("zoom").value));
element("fit").onclick = () => zoomTo(-Infinity);
element("level").onchange = () => showGraphs(graphs);
