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
class NpmPackages:
    """The npm registry. A member's path starts with its package's name and version.

    `client` is the requirement for Deno's wheel, which fetches packages where there is no Node.
    """

    client: str


@dataclass(frozen=True)
class Model:
    """A file of pretrained weights: where it comes from, its hash and its licence.

    Attributes:
        source: The wheel, repository, web folder or registry of its maker.
        member: Its path in there.
    """

    source: Wheel | HubRepository | WebFolder | NpmPackages
    member: str
    sha256: str
    licence: str
    purpose: str

    @property
    def file_name(self) -> str:
        member = PurePosixPath(self.member)
        if isinstance(self.source, NpmPackages):  # Most packages call their script the same.
            return "-".join((*member.parts[:-2], member.name)).removeprefix("@")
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
    "the layers of Intel's gaze model",
)
INTEL_WEIGHTS = Model(
    OPEN_MODEL_ZOO,
    "gaze-estimation-adas-0002.bin",
    "0aed599f452258243b07154fadc09b56ef90418b94210bd33f47bbba90cbb98c",
    "Apache-2.0",
    "the weights of Intel's gaze model",
)
INTEL_CATALOG = (INTEL_GRAPH, INTEL_WEIGHTS)

DINOV2 = Model(
    HubRepository("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "Apache-2.0",
    "image features for saliency",
)

RESNET18 = Model(
    HubRepository("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "model.safetensors",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    "Apache-2.0",
    "the ImageNet baseline for gaze networks",
)

CATALOG = (NEAR_FACES, FAR_FACES, FACE_MESH)
# Apart, since they need a second host, which camera users should not.
SALIENCY_CATALOG = (DINOV2,)

POSE_DETECTOR = Model(
    _MEDIAPIPE,
    "mediapipe/modules/pose_detection/pose_detection.tflite",
    "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
    "Apache-2.0",
    "finds a body's centre, size and tilt",
)
POSE = Model(
    _MEDIAPIPE,
    "mediapipe/modules/pose_landmark/pose_landmark_full.tflite",
    "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    "Apache-2.0",
    "a body's joints",
)
HAND = Model(
    _MEDIAPIPE,
    "mediapipe/modules/hand_landmark/hand_landmark_full.tflite",
    "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
    "Apache-2.0",
    "a hand's joints",
)
DETR = Model(
    HubRepository("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"),
    "model.safetensors",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    "Apache-2.0",
    "finds COCO's 80 kinds of object",
)
_OWL_VIT = HubRepository("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72")
OWL_VIT = Model(
    _OWL_VIT,
    "model.safetensors",
    "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
    "Apache-2.0",
    "finds objects named in your own words",
)
OWL_VIT_TOKENS = Model(
    _OWL_VIT,
    "vocab.json",
    "e089ad92ba36837a0d31433e555c8f45fe601ab5c221d4f607ded32d9f7a4349",
    "Apache-2.0",
    "its tokens",
)
OWL_VIT_MERGES = Model(
    _OWL_VIT,
    "merges.txt",
    "9fd691f7c8039210e0fced15865466c65820d09b63988b0174bfe25de299051a",
    "Apache-2.0",
    "how it splits words into tokens",
)
_BERT = HubRepository("google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594")
BERT = Model(
    _BERT,
    "model.safetensors",
    "68d45e234eb4a928074dfd868cead0219ab85354cc53d20e772753c6bb9169d3",
    "Apache-2.0",
    "judges whether a triplet makes sense",
)
BERT_TOKENS = Model(
    _BERT,
    "vocab.txt",
    "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    "Apache-2.0",
    "its tokens",
)
SCENE_CATALOG = (
    *(POSE_DETECTOR, POSE, HAND, DETR),
    *(OWL_VIT, OWL_VIT_TOKENS, OWL_VIT_MERGES, BERT, BERT_TOKENS),
)


OPTIONAL = (*INTEL_CATALOG, RESNET18, *SALIENCY_CATALOG, *SCENE_CATALOG)
