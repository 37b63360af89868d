"""How the constants for video were chosen: python -m benchmarks.saliency.video_constants

Each clip is scored, in bits over the centre bias, under the point of a grid of round numbers that
is best on the other five. For speed, maps are on the coarse grid that `fit` uses.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from benchmarks.saliency.clips import load_clips
from benchmarks.saliency.images import show
from benchmarks.saliency.kept_features import default_model
from gazelab.saliency import CentreBias
from gazelab.saliency.maps import as_density, size_of, values_at
from gazelab.saliency.models.film import middle
from gazelab.saliency.models.film_fitting import FilmExample

GRID = {
    "still": (0, 0.25, 0.5),
    "motion": (0, 0.25, 0.5),
    "centre": (0.25, 0.5),
    "anticipation": (0, 0.25, 0.5),
    "scatter": (0.5, 0.75, 1),
    "held_share": (0, 0.25, 0.5, 0.75),
}


def gains(film, recipe, bias):
    """For each point of the grid, in the order of `product`."""
    grid = size_of(film.cues[0])
    cells = film.places * grid
    usual, held = values_at(as_density(bias.grid, grid), cells), values_at(middle(grid), cells)
    columns, rows = cells.astype(int).T
    for still, motion, centre, anticipation, scatter in product(*list(GRID.values())[:-1]):
        tried = replace(
            recipe, weights=(still, 0, motion, centre), anticipation=anticipation, scatter=scatter
        )
        maps = np.array([tried.map(cues, 0, film.size, None) for cues in film.cues])
        free = maps[film.frames, rows, columns]
        for held_share in GRID["held_share"]:
            share = held_share * film.unrest[film.frames]
            yield np.log2(((1 - share) * free + share * held) / usual).mean()


def main():
    model, clips = default_model(__doc__), load_clips()
    bits = np.array(
        [
            [*gains(FilmExample.of(clip, model.film, model.map), model.film, bias)]
            for clip, bias in zip(clips, CentreBias.of_the_others(clips), strict=True)
        ]
    )
    points, rows = [dict(zip(GRID, each, strict=True)) for each in product(*GRID.values())], []
    for index, clip in enumerate(clips):
        best = np.delete(bits, index, axis=0).mean(axis=0).argmax()
        rows.append({"left out": clip.name, **points[best], "bits": bits[index, best]})
    show(table := pl.DataFrame(rows))
    print(f"Mean, each clip left out: {table['bits'].mean():.2f} bits")
    print(f"Best on all six: {points[bits.mean(axis=0).argmax()]}")


if __name__ == "__main__":
    main()
