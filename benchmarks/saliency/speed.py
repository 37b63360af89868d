"""The time and memory of `predict` on one core: python -m benchmarks.saliency.speed

Reading, the model and writing the overlay all count. The first image also loads DINOv2.
"""

import resource
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path

import cv2
import PIL.Image

from benchmarks.saliency import clips
from gazelab.media import Video, write_video
from gazelab.saliency import load_model, predict
from tests.saliency import osie

IMAGES, FILM_S = 5, 3


def cpu_s(media, folder, model):
    start = time.process_time()
    predict(media, folder, model=model)
    return time.process_time() - start


def main():
    cv2.setNumThreads(1)
    first, *images = sorted((osie.FOLDER / "stimuli").glob("*.jpg"))[: IMAGES + 1]
    with tempfile.TemporaryDirectory() as folder:
        film, large, out = (Path(folder) / name for name in ("film.mp4", "large.jpg", "out"))
        with write_video(film) as add:
            frames = Video(clips.FOLDER / "videos" / "BQMall.avi")
            for frame in takewhile(lambda frame: frame.time < FILM_S, frames):
                if frame.index % 2 == 0:
                    add(frame.image, frame.time)
        PIL.Image.open(first).resize((8192, 6144)).save(large)

        model = load_model()
        print(f"The first image, with loading: {cpu_s(first, out, model):.1f} s")
        print(f"An image of 800 x 600: {cpu_s(images, out, model) / IMAGES:.1f} s")
        print(f"A second of 832 x 480 at 30 Hz: {cpu_s(film, out, model) / FILM_S:.1f} s")
        print(f"An image of 50 megapixels: {cpu_s(large, out, model):.1f} s")
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"Peak memory: {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
