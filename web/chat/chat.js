import {
  atMostOne,
  element,
  giveUp,
  make,
  onFiles,
  refuse,
  settings,
  showTiming,
  start,
  status,
} from "../common/shell.js";

const python = start(["chat.py", "../common/runner.py"]);
const [log, message] = [element("log"), element("message")];
const OWN = "chat.litertlm";
/** @type {Record<string, string>} */
const ENDINGS = {
  context: "The context is full. Start a new chat.",
  cancelled: "Stopped.",
};

/** @type {{ role: string, content: string }[]} */
let messages = [];
/** @type {HTMLElement | undefined} The reply that is being written. */
let bubble;
/** @type {Promise<void> | undefined} */
let replying;

/** @param {{ rate: number, used: number }} figures */
function showFigures({ rate, used }) {
  element("rate").textContent = rate ? rate.toFixed(0) : "–";
  element("context").textContent = `${Math.ceil(used * 100)}%`;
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
  const asked = [...messages, { role: "user", content }];
  const [question, answer] = [make("p", { class: "user" }, content), make("p", { class: "assistant" })];
  bubble = answer;
  log.append(question, answer);
  log.scrollTop = log.scrollHeight;
  status("Reading…", "busy");
  try {
    const end = await python.call("reply", asked, Number(element("temperature").value), settings());
    messages = [...asked, { role: "assistant", content: answer.textContent }];
    if (!answer.textContent) answer.remove();
    showFigures(end);
    if (end.rate) showTiming(end.timing);
    status(ENDINGS[end.ended] ?? end.timing.nodes, "done");
  } catch (error) {
    question.remove();
    answer.remove();
    message.value ||= content;
    refuse(error);
  }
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
  messages = [];
  log.replaceChildren();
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
element("stop").onclick = stop;
element("clear").onclick = clear;
element("temperature").oninput = () => (element("heat").value = element("temperature").value);
element("temperature").oninput();

/**
 * @param {File | string | undefined} model
 * @param {File[]} texts Its tokenizer's files.
 */
async function load(model, texts) {
  const [send, using] = [element("send"), element("using")];
  const wasDisabled = send.disabled;
  send.disabled = true;
  try {
    await stop();
    status("Loading the model…", "busy");
    const missing = await python.call("load", model, texts, settings());
    if (model) using.textContent = typeof model === "string" ? using.dataset.own : model.name;
    if (model || !texts.length) element("missing").hidden = Boolean(model);
    send.disabled = Boolean(missing);
    await clear();
    if (missing) status(missing, "waiting");
  } catch (error) {
    send.disabled = wasDisabled;
    throw error;
  }
}

// One load at a time, so the last model to be given is the one that stays.
let loading = fetch("../models/index.json")
  .then((response) => response.json())
  .then((present) => load(present.includes(OWN) ? `../models/${OWN}` : undefined, []))
  .catch(giveUp);
onFiles("model", async (files) => {
  const texts = files.filter(({ name }) => /\.(json|model|jinja)$/i.test(name));
  const model = atMostOne(files.filter((file) => !texts.includes(file)));
  loading = loading.then(() => load(model, texts)).catch(refuse);
});
