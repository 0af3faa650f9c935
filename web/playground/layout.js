// Lays a graph out in a worker, since a large one takes seconds.

const loading = import(new URL("../vendor/dagre.esm.js", import.meta.url).href);

/** @param {MessageEvent<{ sources: number[][], width: number, height: number }>} message */
self.onmessage = async ({ data: { sources, width, height } }) => {
  try {
    const { graphlib, layout } = await loading;
    const graph = new graphlib.Graph().setGraph({ ranksep: 22, nodesep: 18, marginx: 20, marginy: 20 });
    for (const [i, own] of sources.entries()) {
      graph.setNode(i, { width, height });
      for (const source of own) graph.setEdge(source, i, {});
    }
    layout(graph);
    const edges = graph.edges().map((/** @type {object} */ edge) => graph.edge(edge).points);
    self.postMessage({ size: graph.graph(), places: sources.map((_, i) => graph.node(i)), edges });
  } catch (error) {
    self.postMessage({ error: String(error) });
  }
};
