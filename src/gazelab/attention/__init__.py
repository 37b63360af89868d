"""What the wearer of a head-mounted camera attended to, and why they acted."""

from gazelab.attention.describing import SceneSettings, describe
from gazelab.attention.description import Description
from gazelab.attention.scene.detections import Detection
from gazelab.attention.scene.moment import Claim, Moment, Thing
from gazelab.attention.scene.relations import Relation, Vocabulary
from gazelab.attention.scene.stills import PictureDescriber

__all__ = [
    "Claim",
    "Description",
    "Detection",
    "Moment",
    "PictureDescriber",
    "Relation",
    "SceneSettings",
    "Thing",
    "Vocabulary",
    "describe",
]
