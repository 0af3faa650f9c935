import {
  element,
  onModels,
  refuse,
  settings,
  showModel,
  showTiming,
  start,
  status,
} from "../common/shell.js";
import * as transcript from "./transcript.js";

const python = start(["chat.py", "../common/runner.py"]);
const [log, message] = [element("log"), element("message")];
/** @type {Record<string, string>} */
const ENDINGS = {
  context: "The answer was cut short, since the context is full.",
  cancelled: "Stopped.",
};

/** @type {HTMLElement | undefined} The reply that is being written. */
let bubble;
/** @type {Promise<void> | undefined} */
let replying;

/** @param {{ rate: number, used: number }} figures */
function showFigures({ rate, used }) {
  element("rate").textContent = rate ? rate.toFixed(0) : "–";
  element("context").textContent = used ? `${Math.ceil(used * 100)}%` : "–";
}

python.addEventListener("piece", ({ detail }) => {
  const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  bubble?.append(detail.text);
  if (isFollowing) log.scrollTop = log.scrollHeight;
  showFigures(detail);
  status("Writing…", "busy");
});

/** @param {string} content */
async function ask(content) {
  transcript.add("user", content);
  const messages = transcript.messages();
  bubble = transcript.add("assistant", "");
  transcript.keep();
  status("Reading…", "busy");
  try {
    const end = await python.call("reply", messages, Number(element("temperature").value), settings());
    const isAnswered = !transcript.withdrawUnanswered();
    if (isAnswered) transcript.forget(end.dropped);
    showFigures(end);
    if (end.rate) showTiming(end.timing);
    status(ENDINGS[end.ended] ?? (isAnswered ? end.timing.nodes : "The model gave no answer."), "done");
  } catch (error) {
    transcript.withdrawUnanswered();
    refuse(error);
  }
  transcript.keep();
}

/** @param {boolean} isBusy */
function offer(isBusy) {
  [element("send").hidden, element("stop").hidden] = [isBusy, !isBusy];
  log.ariaBusy = String(isBusy);
}

async function stop() {
  if (replying) await Promise.all([python.call("stop"), replying]);
}

async function clear() {
  await stop();
  transcript.clear();
  showFigures({ rate: 0, used: 0 });
  if (!element("send").disabled) status("Ready", "done");
}

element("form").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  const content = message.value.trim();
  if (!content || replying || element("send").disabled) return;
  message.value = "";
  offer(true);
  replying = ask(content).finally(() => {
    replying = undefined;
    offer(false);
  });
};
message.onkeydown = (/** @type {KeyboardEvent} */ event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  element("send").click();
};
// Send and Stop take each other's place, so the second click of a double click would undo the first.
const isRepeated = (/** @type {MouseEvent} */ click) => click.detail > 1;
element("send").onclick = (/** @type {MouseEvent} */ click) => {
  if (isRepeated(click)) click.preventDefault();
};
element("stop").onclick = (/** @type {MouseEvent} */ click) => {
  if (!isRepeated(click)) stop();
};
element("clear").onclick = clear;
element("temperature").oninput = () => (element("heat").value = element("temperature").value);
element("temperature").oninput();
transcript.restore();
addEventListener("pagehide", transcript.keep);

onModels(["chat.litertlm"], /\.(json|model|jinja)$/i, async (model, texts) => {
  const send = element("send");
  const wasDisabled = send.disabled;
  send.disabled = true;
  try {
    await stop();
    status("Loading the model…", "busy");
    const missing = await python.call("load", model, texts, settings());
    if (model) showModel(model);
    if (model || !texts.length) element("missing").hidden = Boolean(model);
    send.disabled = Boolean(missing);
    showFigures({ rate: 0, used: 0 });
    status(missing ?? "Ready", missing ? "waiting" : "done");
  } catch (error) {
    send.disabled = wasDisabled;
    throw error;
  }
});
