// Draws a graph, to scroll, zoom and search.

import { element, make } from "../common/shell.js";

/**
 * @typedef {{ name: string, label: string, type: string, sources: number[], backend: string }} Box
 * @typedef {{ x: number, y: number }} Point
 */

const [WIDTH, HEIGHT] = [176, 42];
const view = element("graph");
/** @type {Box[]} */
let boxes = [];
let chosen = -1;
/** @type {Worker | undefined} */
let worker;

/** @param {string} backend Its key has its title and its colour. */
const keyOf = (backend) => element(`key-${backend}`);

/** @param {Box[]} given */
export function showGraph(given) {
  if (JSON.stringify(given) === JSON.stringify(boxes)) return;
  [boxes, chosen] = [given, -1];
  view.replaceChildren();
  element("node").textContent = `Laying out ${boxes.length} nodes…`;
  worker?.terminate();
  worker = new Worker(new URL("layout.js", import.meta.url), { type: "module" });
  worker.onmessage = ({ data }) => {
    worker?.terminate();
    if (data.error || !boxes.length)
      element("node").textContent = data.error ?? "This model computes nothing.";
    else draw(data);
  };
  worker.postMessage({ sources: boxes.map(({ sources }) => sources), width: WIDTH, height: HEIGHT });
}

/** @param {{ size: { width: number, height: number }, places: Point[], edges: Point[][] }} layout */
function draw({ size: { width, height }, places, edges }) {
  const d = edges.map((points) => `M${points.map(({ x, y }) => `${x} ${y}`).join("L")}`).join("");
  const svg = make(
    "svg:svg",
    { viewBox: `0 0 ${width} ${height}`, style: `--width: ${width}px` },
    make("svg:path", { d }),
  );
  for (const [i, { name, type, backend }] of boxes.entries()) {
    const style = keyOf(backend)?.style.cssText ?? "";
    const node = make(
      "svg:g",
      { class: backend, style, transform: `translate(${places[i].x} ${places[i].y})` },
      make("svg:rect", { x: -WIDTH / 2, y: -HEIGHT / 2, width: WIDTH, height: HEIGHT, rx: 7 }),
      make("svg:text", { y: -3 }, name),
      make("svg:text", { y: 13 }, type),
    );
    node.onclick = () => choose(i);
    svg.append(node);
  }
  view.replaceChildren(svg);
  element("node").textContent = `${boxes.length} nodes. Choose one to see where it came from.`;
  centre(svg.querySelector("g"));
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
  view.querySelector(".chosen")?.classList.remove("chosen");
  node.classList.add("chosen");
  chosen = index;
  const { name, type, label, backend } = boxes[index];
  const where = backend && `on ${keyOf(backend).textContent}`;
  element("node").textContent = [`Node ${index}: ${name}`, type, where, label && `from ${label}`]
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

element("zoom").oninput = () => {
  const middle = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
  view.style.setProperty("--zoom", element("zoom").value);
  view.scrollTo(
    (view.scrollWidth - view.clientWidth) / 2,
    middle * view.scrollHeight - view.clientHeight / 2,
  );
};
