// Showing the user's images and videos, and logging when each appeared.
import { element, sleep } from "./web/dom.js";
import { cross, during, now, present, screenPixels } from "./stage.js";

const CROSS_S = 1;

export const isVideo = (file) => file.type.startsWith("video/");

export const inNameOrder = (files) => [...files].sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));

/** An element that is ready to show the file, or an error that names it. */
export async function load(file) {
  const src = URL.createObjectURL(file);
  try {
    if (!isVideo(file)) {
      const image = element("img", { src, alt: "" });
      await image.decode();
      return image;
    }
    const video = element("video", { src, playsInline: true, preload: "auto" });
    await new Promise((resolve, reject) => Object.assign(video, { onloadeddata: resolve, onerror: reject }));
    if (!video.videoWidth) throw new Error("It has sound alone.");
    return video;
  } catch {
    URL.revokeObjectURL(src);
    throw new Error(`This browser cannot show ${file.name}. Save it as PNG, JPEG or MP4, or leave it out.`);
  }
}

export const unload = (media) => URL.revokeObjectURL(media.src);

export async function showStimuli(log, files, seconds) {
  let crossAt = await present([cross()]);
  for (const file of files) {
    const media = await during(load(file));
    const skip = spacePressed();
    try {
      const onset = await present([media], crossAt + CROSS_S);
      const shown = (time) => log("show", { time, stimulus: file.name, box: fitted(media) });
      skip.arm();
      if (isVideo(file)) await during(Promise.race([play(media, shown, log), skip.promise]));
      else {
        shown(onset);
        await during(Promise.race([sleep(1000 * (onset + seconds - now()) - 100), skip.promise]));
      }
      crossAt = await present([cross()], isVideo(file) || skip.pressed ? 0 : onset + seconds);
      log("show", { time: crossAt });
    } catch (error) {
      log("show", { time: now() });
      throw error;
    } finally {
      skip.disarm();
      media.pause?.();
      unload(media);
    }
  }
}

/** The onset is when the video's time 0 would have shown. Its clock is then logged every second. */
async function play(video, shown, log) {
  let logged;
  const tick = (_, { expectedDisplayTime, mediaTime }) => {
    const time = expectedDisplayTime / 1000;
    // The first frame has been standing on the stage, and says nothing of when playing began.
    if (mediaTime > 0 && !video.paused && (logged === undefined || time - logged >= 1)) {
      if (logged === undefined) shown(time - mediaTime);
      log("mark", { time, text: `VIDEO_TIME ${mediaTime.toFixed(4)}` });
      logged = time;
    }
    video.requestVideoFrameCallback(tick);
  };
  video.requestVideoFrameCallback(tick);
  await video.play();
  await new Promise((resolve, reject) => {
    video.onended = resolve;
    video.onerror = () => reject(new Error("The video could not be played to its end."));
  });
}

function spacePressed() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  const listener = (event) => event.code === "Space" && !event.repeat && ((skip.pressed = true), resolve());
  const skip = {
    promise,
    pressed: false,
    arm: () => addEventListener("keydown", listener),
    disarm: () => removeEventListener("keydown", listener),
  };
  return skip;
}

/** Left, top, width and height in screen pixels, as `object-fit: contain` lays it out. */
function fitted(media) {
  const screen = screenPixels();
  const own = [media.naturalWidth ?? media.videoWidth, media.naturalHeight ?? media.videoHeight];
  const [width, height] = own.map((side) => side * Math.min(screen[0] / own[0], screen[1] / own[1]));
  return [(screen[0] - width) / 2, (screen[1] - height) / 2, width, height];
}
