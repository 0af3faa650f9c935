// Decodes a picture file upright. Browsers differ in whether they heed the EXIF orientation of a WebP or a PNG.

import { newCanvas } from "./pictures.js";

/** For each orientation from 2 on, where a step right and a step down among the stored pixels lead. */
const TRANSFORMS = [
  [-1, 0, 0, 1],
  [-1, 0, 0, -1],
  [1, 0, 0, -1],
  [0, 1, 1, 0],
  [0, 1, -1, 0],
  [0, -1, -1, 0],
  [0, -1, 1, 0],
];
const ORIENTATION_TAG = 0x0112;
const [WEBP_FLAGS, WEBP_HAS_EXIF] = [20, 0x08];

/** @type {(file: DataView, start: number, text: string) => boolean} */
const says = (file, start, text) => [...text].every((x, i) => file.getUint8(start + i) === x.charCodeAt(0));

/** @type {(file: DataView, start: number, size: number) => number} */
function orientationIn(file, start, size) {
  const skipped = says(file, start, "Exif\0\0") ? 6 : 0; // some writers keep JPEG's header
  const tiff = new DataView(file.buffer, start + skipped, size - skipped);
  const isLittle = says(tiff, 0, "II");
  const directory = tiff.getUint32(4, isLittle);
  for (let i = 0; i < tiff.getUint16(directory, isLittle); i++) {
    const entry = directory + 2 + 12 * i;
    if (tiff.getUint16(entry, isLittle) !== ORIENTATION_TAG) continue;
    const isShort = tiff.getUint16(entry + 2, isLittle) === 3;
    return isShort ? tiff.getUint16(entry + 8, isLittle) : tiff.getUint32(entry + 8, isLittle);
  }
  return 1;
}

/**
 * The parts of a WebP or a PNG that no browser will rotate, and its orientation. Any other file gives nothing.
 *
 * @param {ArrayBuffer} bytes It may be changed.
 * @returns {[BlobPart[], number] | undefined}
 */
function takeOrientation(bytes) {
  const file = new DataView(bytes);
  if (says(file, 0, "RIFF") && says(file, 8, "WEBPVP8X")) {
    for (let start = 12, size = 0; start < bytes.byteLength; start += 8 + size + (size % 2)) {
      size = file.getUint32(start + 4, true);
      if (!says(file, start, "EXIF")) continue;
      new Uint8Array(bytes).set(new TextEncoder().encode("JUNK"), start);
      file.setUint8(WEBP_FLAGS, file.getUint8(WEBP_FLAGS) & ~WEBP_HAS_EXIF);
      return [[bytes], orientationIn(file, start + 8, size)];
    }
  } else if (says(file, 0, "\x89PNG")) {
    for (let start = 8, size = 0; start < bytes.byteLength; start += 12 + size) {
      size = file.getUint32(start);
      if (!says(file, start + 4, "eXIf")) continue;
      return [[bytes.slice(0, start), bytes.slice(start + 12 + size)], orientationIn(file, start + 8, size)];
    }
  }
}

/**
 * A picture file as an upright bitmap, for the caller to close.
 *
 * @param {Blob} file
 */
export async function openPicture(file) {
  // A read past the end of a damaged file costs only the rotation. The browser says what else is wrong with it.
  const taken = file.arrayBuffer().then(takeOrientation);
  const [parts, orientation] = (await taken.catch(() => undefined)) ?? [[file], 1];
  const bitmap = await createImageBitmap(new Blob(parts));
  if (!TRANSFORMS[orientation - 2]) return bitmap;
  const [[a, b, c, d], { width, height }] = [TRANSFORMS[orientation - 2], bitmap];
  const [across, down] = [a * width + c * height, b * width + d * height];
  const context = newCanvas(Math.abs(across), Math.abs(down));
  context.transform(a, b, c, d, Math.max(-across, 0), Math.max(-down, 0));
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  return context.canvas.transferToImageBitmap();
}
