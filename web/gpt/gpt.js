import { element, onFiles, refresher, settings, showTiming, start, status } from "../common/shell.js";

const STEPS_BETWEEN_SAMPLES = 150;
const POINTS = 300;

// Two tabs would each overwrite the other's run. The lock is held until this one closes.
const note = setTimeout(
  status,
  500,
  "This page is open in another tab. Close that to go on here.",
  "waiting",
);
await new Promise((resolve) => {
  const hold = () => new Promise(() => resolve(undefined));
  if (navigator.locks) navigator.locks.request("litewebnn GPT demo", hold).catch(resolve);
  else hold();
});
clearTimeout(note);

const python = start(["gpt.py", "../common/runner.py"], ["shakespeare.txt"]);
let paused = false;
let steps = 0;
let sampledAt = -Infinity;
/** Why the run isn't saved, if it isn't. */
let unsaved = "";
/** @type {(() => Promise<unknown>) | undefined} A change of run, which waits for the steps under way. */
let change;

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
  if (change) {
    const changing = change();
    change = undefined;
    await changing.catch((error) => {
      [paused, element("pause").textContent] = [true, "Resume"];
      throw error;
    });
    sampledAt = -Infinity;
  }
  if (!paused) {
    const { losses, timing, ...run } = await python.call("train", settings());
    unsaved = run.unsaved;
    Object.assign(element("unsaved"), { hidden: !unsaved, textContent: `Not saved: ${unsaved}.` });
    element("shakespeare").hidden = !run.isOwn;
    plot(losses);
    showTiming(timing);
  }
  if (steps - sampledAt >= (paused ? 1 : STEPS_BETWEEN_SAMPLES)) {
    element("sample").textContent = await python.call("write", settings());
    element("written").textContent = `What it writes after ${steps} ${steps === 1 ? "step" : "steps"}`;
    sampledAt = steps;
  }
  if (!paused) refresh();
  else if (steps === sampledAt) status(unsaved ? "Paused" : "Paused, and saved in this browser", "waiting");
});

/** @param {boolean} value */
function pause(value) {
  paused = value;
  element("pause").textContent = paused ? "Resume" : "Pause";
  refresh();
}

/** @param {File} [text] Shakespeare if there is none. */
function choose(text) {
  change = async () => {
    if (await python.call("choose", text, false)) return;
    if (confirm(`There is no room to keep these ${steps} steps. Throw them away?`))
      await python.call("choose", text, true);
  };
  pause(false);
}

element("pause").onclick = () => pause(!paused);
element("restart").onclick = () => {
  if (!confirm("Throw away the saved run, and start over on the same text?")) return;
  change = () => python.call("restart");
  pause(false);
};
element("shakespeare").onclick = () => choose();
onFiles("text", async ([file]) => choose(file));
refresh();
