// Encodes off the main thread, where a browser would wait for idle time and delay the dots.
const canvas = new OffscreenCanvas(1, 1);
const pen = canvas.getContext("2d", { alpha: false, willReadFrequently: true });

onmessage = async ({ data: { picture, longSide, quality } }) => {
  const size = [picture.displayWidth ?? picture.width, picture.displayHeight ?? picture.height];
  const [width, height] = size.map((side) => Math.round(side * Math.min(1, longSide / Math.max(...size))));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  try {
    pen.drawImage(picture, 0, 0, width, height);
    postMessage({ jpeg: await canvas.convertToBlob({ type: "image/jpeg", quality }), width, height });
  } catch {
    postMessage(null);
  } finally {
    picture.close();
  }
};
