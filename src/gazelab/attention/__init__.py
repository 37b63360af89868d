"""What the wearer of a head-mounted camera attended to, and why they acted."""

from gazelab.attention.describe import SceneSettings, describe
from gazelab.attention.results import Description
from gazelab.attention.scene.detections import Detection
from gazelab.attention.scene.graph import PictureDescriber
from gazelab.attention.scene.relations import Relation, Vocabulary
from gazelab.attention.scene.relations.moment import Claim, Moment, Thing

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
