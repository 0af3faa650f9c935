// Lays a graph out in a worker, since a large one takes seconds.

/** @typedef {import("./graph.js").Point} Point */

/** dagre recurses along paths, and overflows the stack on a long one. So it gets bands of about this many nodes. */
const BAND = 400;
const [MARGIN, RANK_GAP] = [20, 22];
const loading = import(new URL("../vendor/dagre.esm.js", import.meta.url).href);

/**
 * The nodes of each band. An input goes with its first reader, and an output with its source.
 *
 * @param {number[][]} sources Those of each node, which come before it.
 */
function bandsOf(sources) {
  /** @type {Map<number, number>} */
  const firstReader = new Map();
  for (const [i, own] of sources.entries())
    for (const source of own) if (!firstReader.has(source)) firstReader.set(source, i);
  /** @type {(i: number) => number} */
  function anchor(i) {
    const reader = firstReader.get(i);
    if (!sources[i].length) return reader ?? i;
    return reader === undefined ? sources[i].reduce((a, b) => Math.max(a, b)) : i;
  }
  const bands = Map.groupBy(sources.keys(), (i) => Math.floor(anchor(i) / BAND));
  return [...bands].sort(([a], [b]) => a - b).map(([, nodes]) => nodes);
}

/**
 * An edge from one band to another. Unless its ends are in neighbouring rows, it goes round by the left margin.
 *
 * @type {(from: Point, to: Point, height: number) => Point[]}
 */
function betweenBands(from, to, height) {
  const [x, half] = [MARGIN / 2, (height + RANK_GAP) / 2];
  const [below, above] = [from.y + half, to.y - half];
  const detour =
    above > below
      ? [
          { x, y: below },
          { x, y: above },
        ]
      : [];
  return [from, { x: from.x, y: below }, ...detour, { x: to.x, y: above }, to];
}

/** @param {MessageEvent<{ sources: number[][], width: number, height: number }>} message */
self.onmessage = async ({ data: { sources, width, height } }) => {
  try {
    const { graphlib, layout } = await loading;
    const graphs = bandsOf(sources).map((nodes) => {
      const graph = new graphlib.Graph().setGraph({ ranksep: RANK_GAP, nodesep: 18 });
      for (const i of nodes) graph.setNode(i, { width, height });
      for (const i of nodes)
        for (const source of sources[i]) if (graph.hasNode(source)) graph.setEdge(source, i, {});
      layout(graph);
      return graph;
    });

    // The bands stand one under another.
    const widest = Math.max(0, ...graphs.map((graph) => graph.graph().width));
    /** @type {[Point[], Point[][]]} */
    const [places, edges] = [[], []];
    let top = MARGIN;
    for (const graph of graphs) {
      const left = MARGIN + (widest - graph.graph().width) / 2;
      const moved = (/** @type {Point} */ { x, y }) => ({ x: left + x, y: top + y });
      for (const i of graph.nodes()) places[i] = moved(graph.node(i));
      for (const edge of graph.edges()) edges.push(graph.edge(edge).points.map(moved));
      top += graph.graph().height + RANK_GAP;
    }
    for (const graph of graphs)
      for (const i of graph.nodes())
        for (const source of sources[i])
          if (!graph.hasNode(source)) edges.push(betweenBands(places[source], places[i], height));
    self.postMessage({
      size: { width: widest + 2 * MARGIN, height: top - RANK_GAP + MARGIN },
      places,
      edges,
    });
  } catch (error) {
    self.postMessage({ error: String(error) });
  }
};
