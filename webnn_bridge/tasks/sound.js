// What a pipeline reads of a sound. `tasks/feeds/sound.py` gives it the same in Python.

import { decodeSound } from "../sounds.js";

/**
 * @typedef {{ length: number, stretch(start: number, stop: number): Float32Array | Promise<Float32Array> }} Sound
 *   It has one channel, and is silent before its start and after its end.
 */

/** Floats may pass 1, as a sum of sounds does. Beyond this they must be at the scale of integers. */
const LOUDEST = 8;
/** How many samples on each side, at the lower rate, may bear on a resampled one. */
const MARGIN = 200;

/** @type {(channels: ArrayLike<number>[], fullScale?: number) => Sound} */
function mixed(channels, fullScale = 1) {
  const [{ length }, scale] = [channels[0], 1 / fullScale / channels.length];
  if (!length) throw new RangeError("the sound has no samples");
  return {
    length,
    stretch(start, stop) {
      const samples = new Float32Array(stop - start);
      for (const channel of channels)
        for (let i = Math.max(start, 0); i < Math.min(stop, length); i++)
          samples[i - start] += channel[i] * scale;
      if (samples.every((x) => Math.abs(x) <= LOUDEST)) return samples;
      throw new RangeError("samples that are floats go from -1 to 1: pass 16-bit ones as an Int16Array");
    },
  };
}

/**
 * A WAV file of floats in one channel.
 *
 * @type {(samples: Float32Array, rate: number) => ArrayBuffer}
 */
function wav(samples, rate) {
  const [file, bytes] = [new Uint32Array(11 + samples.length), samples.byteLength];
  file.set([0, 36 + bytes, 0, 0, 16, 0x10003, rate, 4 * rate, 0x200004, 0, bytes]);
  for (const [at, name] of Object.entries({ 0: "RIFF", 8: "WAVEfmt ", 36: "data" }))
    new TextEncoder().encodeInto(name, new Uint8Array(file.buffer, Number(at)));
  new Float32Array(file.buffer).set(samples, 11);
  return file.buffer;
}

/** @type {(a: number, b: number) => number} */
const gcd = (a, b) => (b ? gcd(b, a % b) : a);

/**
 * Each stretch is decoded as a file. A browser's decoder filters as it resamples, while its audio graph interpolates.
 *
 * @type {(sound: Sound, from: number, to: number) => Sound}
 */
function resampled(sound, from, to) {
  if (from === to) return sound;
  // A period is the shortest time that is a whole number of samples at both rates.
  const [oldPeriod, newPeriod] = [from / gcd(from, to), to / gcd(from, to)];
  const margin = Math.ceil(MARGIN / Math.min(oldPeriod, newPeriod));
  return {
    length: Math.max(Math.round((sound.length * to) / from), 1),
    async stretch(start, stop) {
      const [first, last] = [Math.floor(start / newPeriod) - margin, Math.ceil(stop / newPeriod) + margin];
      const [samples] = await decodeSound(
        wav(await sound.stretch(first * oldPeriod, last * oldPeriod), from),
        to,
      );
      return samples.subarray(start - first * newPeriod, stop - first * newPeriod);
    },
  };
}

/** @type {(given: any, sampleRate: number, rate: number) => Promise<Sound>} */
async function opened(given, sampleRate, rate) {
  if (given instanceof Int16Array) return resampled(mixed([given], 2 ** 15), sampleRate, rate);
  if (given instanceof Float32Array || given instanceof Float64Array)
    return resampled(mixed([given]), sampleRate, rate);
  // A worker has no `AudioBuffer`, but gets an object like one.
  if (given?.getChannelData) {
    const channels = Array.from({ length: given.numberOfChannels }, (_, i) => given.getChannelData(i));
    return resampled(mixed(channels), Math.round(given.sampleRate), rate);
  }
  if (![Blob, ArrayBuffer, Uint8Array].some((type) => given instanceof type))
    throw new TypeError(
      `the task takes a sound's file, an AudioBuffer or a Float32Array, not ${String(given).slice(0, 60)}`,
    );
  const file = await new Blob([given]).arrayBuffer(); // a copy, since decoding takes it away
  const channels = await decodeSound(file, rate).catch((cause) => {
    throw new TypeError(`can't decode this sound file: ${cause?.message}`, { cause });
  });
  return mixed(channels);
}

/** @param {{ rate: number }} settings */
export function openReader({ rate }) {
  return async (/** @type {unknown} */ given, /** @type {{ sampleRate?: any }} */ options) => {
    const sampleRate = options.sampleRate ?? rate;
    if (!(typeof sampleRate === "number" && sampleRate >= 100 && sampleRate <= 1e6))
      throw new RangeError(`sampleRate is a number of samples a second, such as 16000, not ${sampleRate}`);
    const sound = await opened(given, Math.round(sampleRate), rate);
    return {
      length: sound.length,
      /** @type {(inputs: Int32Array[], settings: { count: number }) => Promise<Float32Array[]>} */
      samples: async ([[start]], { count }) => [await sound.stretch(start, start + count)],
    };
  };
}
