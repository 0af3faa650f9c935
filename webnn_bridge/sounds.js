// Decodes sound files, for `browser/sounds.py` and `tasks/sound.js`.

/**
 * The channels of a sound file, resampled to `rate`.
 *
 * @param {ArrayBuffer} file
 * @param {number} rate
 * @returns {Promise<Float32Array<ArrayBuffer>[]>}
 */
export async function decodeSound(file, rate) {
  if (!globalThis.OfflineAudioContext) {
    // A worker has no audio context, and WebCodecs reads no file's container. So `worker.js` asks its page.
    const onPage = Reflect.get(globalThis, "decodeSoundOnPage");
    if (!onPage)
      throw new Error("only a page can decode or resample sound, or a worker that litewebnn started");
    return onPage(file, rate);
  }
  const sound = await new OfflineAudioContext(1, 1, rate).decodeAudioData(file);
  return Array.from({ length: sound.numberOfChannels }, (_, channel) => sound.getChannelData(channel));
}
