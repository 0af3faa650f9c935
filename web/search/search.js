import { afterExport, answerFirst } from "../common/first_answer.js";
import {
  element,
  provideModel,
  ranked,
  refresher,
  settings,
  showTiming,
  startAfter,
  status,
} from "../common/shell.js";

const python = startAfter(afterExport, ["search.py", "../common/runner.py"]);
let hasModel = false;

/** @returns {{ query: string, sentences: string[] }} */
const asked = () => ({
  query: element("query").value.trim(),
  sentences: element("sentences").value.match(/\S.*/g) ?? [],
});

/** @param {[string, number][]} scores */
function show(scores) {
  element("ranking").replaceChildren(...ranked(scores));
  element("ranking").ariaBusy = "false";
}

const refresh = refresher(async () => {
  element("ranking").ariaBusy = "true"; // it answers an older question
  if (!hasModel) return;
  const { query, sentences } = asked();
  if (!query) {
    show([]);
    return status("Waiting for something to look for", "waiting");
  }
  status("Searching…", "busy");
  const result = await python.call("search", query, sentences, settings()).catch((error) => {
    show([]);
    throw error;
  });
  if (!result) return;
  show(result.best);
  showTiming(result.timing);
});
element("query").oninput = element("sentences").oninput = refresh;

answerFirst(async (task) => {
  const { query, sentences } = asked();
  if (!query) return false;
  /** @type {(text: string) => Promise<Float32Array>} */
  const embed = async (text) => (await task.run(text)).vectors.data;
  const [wanted, ...vectors] = await Promise.all([query, ...sentences].map(embed));
  /** @type {[string, number][]} */
  const scores = sentences.map((text, i) => [text, vectors[i].reduce((sum, x, j) => sum + x * wanted[j], 0)]);
  if (JSON.stringify(asked()) !== JSON.stringify({ query, sentences })) return false;
  show(scores.sort((a, b) => b[1] - a[1]).slice(0, 5));
  return true;
});
provideModel(["sentences.tflite", "vocabulary.txt"], () => {
  hasModel = true;
  refresh();
});
