import { backend, element, onFiles, refresher, showTiming, start, status } from "../common/shell.js";

const STEPS_BETWEEN_SAMPLES = 150;
const POINTS = 300;

const python = start(["gpt.py", "../common/runner.py"], ["shakespeare.txt"]);
let paused = false;
let steps = 0;
let sampledAt = -Infinity;
/** @type {{ text?: File } | undefined} A restart that waits for the steps under way. */
let restart;

/** @param {Float64Array} values */
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

/** @param {Float64Array} losses */
function plot(losses) {
  const band = Math.ceil(losses.length / POINTS);
  const means = Array.from({ length: losses.length / band }, (_, i) =>
    mean(losses.subarray(i * band, (i + 1) * band)),
  );
  const [low, high] = [Math.floor(Math.min(...means) * 2) / 2, Math.floor(Math.max(...means) * 2) / 2 + 0.5];
  const points = means.map((loss, i) => [
    (100 * i) / (means.length - 1 || 1),
    (100 * (high - loss)) / (high - low),
  ]);
  element("curve").setAttribute("points", points.join(" "));
  element("highest").textContent = high.toFixed(1);
  element("lowest").textContent = low.toFixed(1);
  element("loss").textContent = mean(losses.subarray(-10)).toFixed(2);
  element("steps").textContent = steps = losses.length;
}

const refresh = refresher(async () => {
  if (restart) {
    const { text } = restart;
    restart = undefined;
    await python.call("restart", text).catch((error) => {
      [paused, element("pause").textContent] = [true, "Resume"];
      throw error;
    });
    sampledAt = -Infinity;
  }
  if (!paused) {
    const { losses, timing } = await python.call("train", backend());
    plot(losses);
    showTiming(timing);
  }
  if (steps - sampledAt >= (paused ? 1 : STEPS_BETWEEN_SAMPLES)) {
    element("sample").textContent = await python.call("keep_and_write", backend());
    element("written").textContent = `What it writes after ${steps} ${steps === 1 ? "step" : "steps"}`;
    sampledAt = steps;
  }
  if (!paused) refresh();
  else if (steps === sampledAt) status("Paused, and saved in this browser", "waiting");
});

/** @param {boolean} value */
function pause(value) {
  paused = value;
  element("pause").textContent = paused ? "Resume" : "Pause";
  refresh();
}

/** @param {File} [text] */
function startOver(text) {
  if (steps > 500 && !confirm(`Throw away these ${steps} steps, and start over?`)) return;
  restart = { text };
  pause(false);
}

element("pause").onclick = () => pause(!paused);
element("restart").onclick = () => startOver();
onFiles("text", async ([file]) => startOver(file));
refresh();
