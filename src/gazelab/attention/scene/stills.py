"""The scene graph of one picture."""

from pathlib import Path

import polars as pl

from gazelab.attention.scene.bodies import MODELS, BodyReader
from gazelab.attention.scene.detections import SURE, Detector
from gazelab.attention.scene.finding import PretrainedDetector
from gazelab.attention.scene.graph import claims_of, in_users_words
from gazelab.attention.scene.moment import Moment, Thing
from gazelab.attention.scene.relations import Vocabulary
from gazelab.attention.scene.survey import people_to_follow
from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.media import open_frames
from gazelab.models import ModelStore


class PictureDescriber:
    """Finds objects and relations in still pictures.

    Call it with an RGB array or an image file, for a row per object and per triplet.

    A picture shows no motion, so walking, waving and their like are never found in one.
    """

    def __init__(self, vocabulary: Vocabulary | None = None, detector: Detector | None = None):
        self._vocabulary = vocabulary or Vocabulary()
        self._detector = detector or PretrainedDetector(self._vocabulary.objects)
        self._bodies = BodyReader(ModelStore(catalog=MODELS))

    def __call__(self, picture: Image | str | Path) -> pl.DataFrame:
        image = (
            next(iter(open_frames(picture))).image if isinstance(picture, str | Path) else picture
        )
        if image is None:
            raise InputError(f"{picture} cannot be read as an image. Save it as PNG or JPEG.")
        found = [
            each
            for each in self._detector([image])[0]
            if each.score >= SURE and each.label not in self._vocabulary.ignore
        ]
        bodies = {n: self._bodies.find(image, found[n].box) for n in people_to_follow(found)}
        things = [
            Thing(n + 1, each.label, each.score, each.box, (bodies.get(n) or (None,))[0])
            for n, each in enumerate(found)
        ]
        moment = Moment(0.0, (image.shape[1], image.shape[0]), things)
        claims = claims_of([(0, moment)], self._vocabulary.relations)
        return in_users_words(claims, self._vocabulary).drop("frame", "time")
