// The page's side of the Stop button, which by itself only drops the cells that wait. kernel.js has the other side.

/** @type {Map<string, string>} The flag of each notebook's latest cell, by the notebook's session. */
const flags = new Map();
const app = () => /** @type {any} */ (globalThis).jupyterapp;

/** @type {(commands: unknown, command: { id: string }) => void} */
function onCommand(_, { id }) {
  if (!id.endsWith(":interrupt-kernel")) return;
  const flag = flags.get(app().shell.currentWidget?.sessionContext?.session?.kernel?.clientId);
  if (flag) URL.revokeObjectURL(flag);
}

new BroadcastChannel("litewebnn stop").onmessage = ({ data: { session, flag } }) => {
  flags.set(session, flag);
  app()?.commands.commandExecuted.connect(onCommand); // connecting again changes nothing
};
