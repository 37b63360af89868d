"""The pretrained models that gazelab uses, and where their makers publish them."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Wheel:
    """One file on the Python package index. It is unpacked as a zip and never installed."""

    requirement: str
    python_version: str
    platform: str
    sha256: str


@dataclass(frozen=True)
class HubRepository:
    """One commit of a repository on the Hugging Face Hub."""

    name: str
    revision: str


@dataclass(frozen=True)
class WebFolder:
    """A folder on its maker's web server. A member's address is this one plus its name."""

    address: str


@dataclass(frozen=True)
class Model:
    source: Wheel | HubRepository | WebFolder
    member: str
    sha256: str
    licence: str
    purpose: str

    @property
    def file_name(self) -> str:
        member = PurePosixPath(self.member)
        if not isinstance(self.source, HubRepository):
            return member.name
        # Every repository on the Hub calls its weights the same.
        return PurePosixPath(self.source.name).name + member.suffix

    @property
    def name(self) -> str:
        return PurePosixPath(self.file_name).stem


# Depending on the package is no option: this release pins NumPy 1, and later ones hold no models.
_MEDIAPIPE = Wheel(
    "mediapipe==0.10.21",
    python_version="3.11",
    platform="manylinux_2_28_x86_64",
    sha256="05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",
)

NEAR_FACES = Model(
    _MEDIAPIPE,
    "mediapipe/modules/face_detection/face_detection_short_range.tflite",
    "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    "Apache-2.0",
    "finds faces near the camera",
)
FAR_FACES = Model(
    _MEDIAPIPE,
    "mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite",
    "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    "Apache-2.0",
    "finds small faces",
)
FACE_MESH = Model(
    _MEDIAPIPE,
    "mediapipe/modules/face_landmark/face_landmark_with_attention.tflite",
    "e06a804e0144f9929eda782122916b35d60c697c3c9344013ca2bbe76a6ce2b4",
    "Apache-2.0",
    "face mesh, lids and irises",
)

OPEN_MODEL_ZOO = WebFolder(
    "https://storage.openvinotoolkit.org/repositories/open_model_zoo/2022.1/models_bin/3/"
    "gaze-estimation-adas-0002/FP16/"
)
INTEL_GRAPH = Model(
    OPEN_MODEL_ZOO,
    "gaze-estimation-adas-0002.xml",
    "7323bc1a755439c525c15230fcd40e99bb17a154f17835db30aa4a95feb22cb4",
    "Apache-2.0",
    "the layers of --model intel",
)
INTEL_WEIGHTS = Model(
    OPEN_MODEL_ZOO,
    "gaze-estimation-adas-0002.bin",
    "0aed599f452258243b07154fadc09b56ef90418b94210bd33f47bbba90cbb98c",
    "Apache-2.0",
    "the weights of --model intel",
)
INTEL_CATALOG = (INTEL_GRAPH, INTEL_WEIGHTS)

DINOV2 = Model(
    HubRepository("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "Apache-2.0",
    "image features for saliency",
)

CATALOG = (NEAR_FACES, FAR_FACES, FACE_MESH)
# Apart, since they need the extra `deep` and a second host, which camera users should not.
SALIENCY_CATALOG = (DINOV2,)
