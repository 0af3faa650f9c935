// A worker can't decode a drawing, so the page does.

const SIDE = 960;

/**
 * An SVG file as a PNG of the same name, and any other as it is. In an image, its scripts and links are dead.
 *
 * @param {File} file
 */
export async function rasterized(file) {
  if (file.type !== "image/svg+xml") return file;
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  try {
    await image.decode();
    const own = [image.naturalWidth || SIDE, image.naturalHeight || SIDE];
    const [width, height] = own.map((side) => Math.ceil((side * SIDE) / Math.max(...own)));
    const canvas = new OffscreenCanvas(width, height);
    canvas.getContext("2d")?.drawImage(image, 0, 0, width, height);
    return new File([await canvas.convertToBlob()], file.name, { type: "image/png" });
  } catch {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  } finally {
    URL.revokeObjectURL(image.src);
  }
}
