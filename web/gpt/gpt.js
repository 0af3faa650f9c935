import { element, onFiles, refresher, settings, showTiming, start, status } from "../common/shell.js";

const STEPS_BETWEEN_SAMPLES = 150;
const POINTS = 300;
const PAUSED = "litewebnn GPT demo is paused";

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

/** @param {{ losses: Float64Array, unsaved: string, name: string, isOwn: boolean }} run */
function show(run) {
  unsaved = run.unsaved;
  Object.assign(element("unsaved"), { hidden: !unsaved, textContent: `Not saved: ${unsaved}.` });
  element("source").textContent = run.name;
  element("shakespeare").hidden = !run.isOwn;
  plot(run.losses);
}

/** @param {boolean} value It outlasts a reload, where the browser lets the page keep anything. */
function setPaused(value) {
  paused = value;
  element("pause").textContent = paused ? "Resume" : "Pause";
  try {
    localStorage.setItem(PAUSED, String(paused));
  } catch {}
}

const refresh = refresher(async () => {
  const isChanged = Boolean(change);
  if (change) {
    const changing = change();
    change = undefined;
    await changing.catch((error) => {
      setPaused(true);
      throw error;
    });
    sampledAt = -Infinity;
  }
  if (paused && !steps && !isChanged) {
    const saved = await python.call("progress");
    if (saved.losses.length) show(saved);
    else setPaused(false); // there is no run to hold
  }
  // Even a paused page takes a new run's first steps: those show it, and save it in the place of the old one.
  if (!paused || isChanged) {
    const run = await python.call("train", settings());
    show(run);
    showTiming(run.timing);
  }
  if (steps - sampledAt >= (paused ? 1 : STEPS_BETWEEN_SAMPLES)) {
    element("sample").textContent = await python.call("write", settings());
    element("written").textContent = `What it writes after ${steps} ${steps === 1 ? "step" : "steps"}`;
    sampledAt = steps;
  }
  if (!paused) refresh();
  else if (steps === sampledAt && !change)
    status(unsaved ? "Paused" : "Paused, and saved in this browser", "waiting");
});

/** @param {boolean} value */
function pause(value) {
  setPaused(value);
  if (!value) status("Training…", "busy");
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
try {
  setPaused(localStorage.getItem(PAUSED) === "true");
} catch {}
refresh();
