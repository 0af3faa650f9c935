// The visitor's camera, with its button, and the choice among several, such as a phone's front and rear ones.

import { element, make, refuse } from "./shell.js";

/** @type {Record<string, string>} By the name of the browser's error. */
const ADVICE = {
  NotAllowedError:
    "Allow it in this site's settings, by the address bar, and in the system's. Then try again.",
  NotFoundError: "Connect one, or choose a photo.",
  NotReadableError: "Close any other program that uses it, and try again.",
  TypeError: "A browser gives it only to a page that comes by HTTPS or from localhost.",
};

export class Camera {
  video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  #onChange;
  /** @type {MediaTrackConstraints} The camera that last started, as a wish that a browser may pass over. */
  #usual = { facingMode: "user" };

  /** @param {() => unknown} onChange It is called when the visitor or the system has started or stopped a camera. */
  constructor(onChange) {
    this.#onChange = onChange;
    element("camera").onclick = () => {
      if (!this.video.srcObject) return this.#start(this.#usual, element("camera"));
      this.stop();
      onChange();
    };
    element("cameras").onchange = () =>
      this.#start({ deviceId: { exact: element("cameras").value } }, element("cameras"));
  }

  stop() {
    this.#release();
    this.video.srcObject = null;
    element("camera").textContent = "Use the camera";
    element("cameras").hidden = true;
  }

  #release() {
    for (const track of /** @type {MediaStream | null} */ (this.video.srcObject)?.getTracks() ?? [])
      track.stop();
  }

  /**
   * @param {MediaTrackConstraints} wish
   * @param {HTMLElement} control The one that gets its focus back.
   */
  async #start(wish, control) {
    element("camera").disabled = element("cameras").disabled = true;
    this.#release(); // a phone opens only one at a time
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 640, ...wish } });
      const [track] = stream.getVideoTracks();
      track.onended = () => {
        this.stop();
        refuse("The camera has stopped: it was unplugged, or its permission was taken back.");
        this.#onChange();
      };
      this.video.srcObject = stream;
      const { deviceId } = track.getSettings();
      await Promise.all([this.video.play(), this.#offerOthers(deviceId)]);
      this.#usual = { deviceId };
      element("camera").textContent = "Stop the camera";
    } catch (error) {
      this.stop();
      const { name, message } = /** @type {Error} */ (error);
      refuse(`The camera didn't start. ${ADVICE[name] ?? `The browser says: ${message}`}`);
    }
    element("camera").disabled = element("cameras").disabled = false;
    control.focus();
    this.#onChange();
  }

  /**
   * A browser names its cameras only once the visitor has allowed one.
   *
   * @param {string | undefined} current
   */
  async #offerOthers(current) {
    const all = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
    const options = all.map(({ deviceId, label }, i) =>
      make("option", { value: deviceId }, label || `Camera ${i + 1}`),
    );
    element("cameras").replaceChildren(...options);
    Object.assign(element("cameras"), { value: current, hidden: all.length < 2 });
  }
}
