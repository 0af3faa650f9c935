import {
  atMostOne,
  element,
  make,
  onFiles,
  onModels,
  refresher,
  refuse,
  save,
  settings,
  showModel,
  showTiming,
  start,
  status,
} from "../common/shell.js";

/** @import { Segment } from "../../webnn_bridge/tasks/types.js" */

const python = start(["listen.py", "../common/runner.py"]);
const languageNames = new Intl.DisplayNames("en", { type: "language" });
const nameOf = (/** @type {string} */ code) => languageNames.of(code) ?? code;

let hasModel = false;
/** @type {File | undefined} */
let sound;
/** @type {MediaRecorder | undefined} */
let recorder;
let subtitles = "";

/** @param {Segment} segment */
function row({ start, text }) {
  const clock = `${Math.floor(start / 60)}:${String(Math.floor(start % 60)).padStart(2, "0")}`;
  const button = make("button", { type: "button", class: "quiet", title: "Play from here" }, clock);
  button.onclick = () => Object.assign(element("player"), { currentTime: start }).play();
  return make("li", {}, button, make("span", { dir: "auto" }, text));
}

/** @param {{ segments: Segment[], language?: string, subtitles: string }} heard */
function show(heard) {
  subtitles = heard.subtitles;
  element("segments").replaceChildren(...heard.segments.map(row));
  element("heard").textContent = heard.language ? nameOf(heard.language) : "–";
  element("save").hidden = !subtitles;
  element("empty").hidden = true;
}

python.addEventListener("heard", ({ detail }) => {
  show(detail);
  status(`Listening… ${Math.floor(100 * detail.share)}%`, "busy");
});

const refresh = refresher(async () => {
  if (!hasModel) return;
  if (!sound) return status("Waiting for a sound", "waiting");
  show({ segments: [], subtitles: "" });
  status("Listening…", "busy");
  element("stop").hidden = false;
  const timing = await python
    .call("transcribe", sound, element("language").value, settings())
    .finally(() => (element("stop").hidden = true));
  if (!timing) return status("Stopped", "waiting");
  showTiming(timing);
  if (!subtitles)
    Object.assign(element("empty"), { hidden: false, textContent: "Nothing is said in this sound." });
});

async function restart() {
  await python.call("stop");
  refresh();
}

/** @param {File} file */
async function take(file) {
  sound = file;
  URL.revokeObjectURL(element("player").src);
  Object.assign(element("player"), { src: URL.createObjectURL(file), hidden: false });
  await restart();
}

async function record() {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`The microphone can't be used: ${error.message}`);
  });
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    for (const track of stream.getTracks()) track.stop();
    recorder = undefined;
    element("record").textContent = "Record";
    take(new File([data], "The recording", { type: data.type })).catch(refuse);
  };
  recorder.start();
  element("record").textContent = "Finish recording";
  status("Recording…", "waiting");
}

element("record").onclick = async () => {
  if (recorder) return recorder.stop();
  element("record").disabled = true; // while the browser asks
  await record().catch(refuse);
  element("record").disabled = false;
};
element("stop").onclick = () => python.call("stop");
element("language").onchange = restart;
element("save").onclick = () => save(new Blob([subtitles]), `${sound?.name.replace(/\.\w+$/, "")}.srt`);
onFiles("sound", async (files) => take(/** @type {File} */ (atMostOne(files))));

onModels(["speech.tflite"], /^$/, async (model) => {
  element("missing").hidden = Boolean(model);
  if (!model) return status("Waiting for a model", "waiting");
  status("Loading the model…", "busy");
  /** @type {string[]} */
  const codes = await python.call("load", model);
  const options = codes
    .map((code) => new Option(nameOf(code), code))
    .sort((a, b) => a.text.localeCompare(b.text));
  element("language").replaceChildren(element("language").options[0], ...options);
  showModel(model);
  hasModel = true;
  element("record").disabled = false;
  refresh();
});
