"""The real networks. OWL-ViT and BERT weigh a gigabyte, so only CI fetches them for a test."""

import os
import re

import numpy as np
import polars as pl
import pytest

from gazelab.attention import Detection, PictureDescriber, SceneSettings, describe
from gazelab.attention.scene import plausibility
from gazelab.attention.scene.detector import PretrainedDetector
from gazelab.attention.scene.detr import detr_inputs, write_detr
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER
from gazelab.media import Video
from gazelab.media.images import read_still
from gazelab.models import ModelStore, catalog
from gazelab.models.frozen import graph_of
from tests.models.runners import float_runners

pytestmark = pytest.mark.slow


def needs(model):
    is_absent = not (ModelStore().folder / model.file_name).is_file()
    may_skip = is_absent and os.environ.get("CI") != "true"
    return pytest.mark.skipif(may_skip, reason="needs 'gazelab models fetch --attention'")


@pytest.fixture(scope="module")
def detector():
    return PretrainedDetector(side=384)


def as_transformers_names_it(name):
    for ours, theirs in (
        ("model.backbone.conv_encoder.model.", "model.backbone.model."),
        (r"model\.conv1", "model.embedder.embedder.convolution"),
        (r"model\.bn1", "model.embedder.embedder.normalization"),
        (r"layer(\d)\.(\d)", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}"),
        (r"conv(\d)", lambda m: f"layer.{int(m[1]) - 1}.convolution"),
        (r"bn(\d)", lambda m: f"layer.{int(m[1]) - 1}.normalization"),
        (r"downsample\.0", "shortcut.convolution"),
        (r"downsample\.1", "shortcut.normalization"),
        ("out_proj", "o_proj"),
        (r"\.fc(\d)", r".mlp.fc\1"),
    ):
        name = re.sub(ours, theirs, name)
    return name


def test_detr_gives_what_transformers_gives_also_in_a_batch():
    import safetensors.torch
    import torch
    import transformers

    backbone = transformers.ResNetConfig(out_features=["stage4"])
    with torch.device("meta"):
        config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
        reference = transformers.DetrForObjectDetection(config).eval()
    weights = ModelStore().path(catalog.DETR)
    stored = safetensors.torch.load_file(weights)
    renamed = {as_transformers_names_it(name): weight for name, weight in stored.items()}
    assert not reference.load_state_dict(renamed, strict=False, assign=True).missing_keys
    inputs = detr_inputs(np.random.default_rng(0).integers(0, 255, (2, 64, 96, 3), np.uint8), 96)
    with torch.inference_mode():
        expected = reference(torch.tensor(inputs["pixels"]))
    for run in float_runners(graph_of(weights, write_detr, int8=False, ranges={})):
        logits, boxes = run(inputs)
        np.testing.assert_allclose(logits, expected.logits, atol=2e-2)
        np.testing.assert_allclose(boxes, expected.pred_boxes, atol=2e-3)


def test_the_gaze_stays_on_the_bottle_while_the_wearer_walks(shared_data, detector, tmp_path):
    source = next((shared_data / "wearable" / "tobii_g3").glob("9da40fd4*.tsv"))
    settings = SceneSettings(detections_per_second=1, detector=detector)
    found = describe(source, tmp_path, settings=settings)
    assert found.frames["looked_at"][[30, 70, 110]].to_list() == ["bottle"] * 3
    assert found.sessions.filter(looked_at="bottle")["duration"].sum() > 5


@pytest.mark.parametrize(("number", "way"), [(2, []), (3, ["left"]), (7, ["right"])])
def test_pointing_in_photos(shared_data, detector, number, way):
    photo = read_still(shared_data / "wearable" / "pointing" / f"image{number}.jpeg", "RGB")
    found = PictureDescriber(detector=detector)(np.asarray(photo))
    assert found.filter(relation="pointing")["object"].to_list() == way
    assert "looking" in " ".join(found["relation"].drop_nulls())


def test_owl_vit_chooses_between_the_users_word_and_detrs():
    from gazelab.attention.scene.owl_vit import merged

    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10.0]])
    known = [Detection("frisbee", 0.99, boxes[0]), Detection("bottle", 0.99, boxes[1])]
    columns = ["plate", "pen", *COCO_BY_NUMBER.values()]
    rows = [{"plate": 0.8, "frisbee": 0.6}, {"pen": 0.6, "bottle": 0.8}, {"pen": 0.7, "knife": 0.8}]
    scores = np.array([[row.get(name, 0) for name in columns] for row in rows])
    found = merged(known, columns[:2], scores, boxes)
    assert sorted((each.box[0], each.label) for each in found) == [
        *((0, "plate"), (20, "bottle"), (40, "pen"))
    ]


@needs(catalog.OWL_VIT)
def test_a_word_that_coco_lacks_is_found(shared_data):
    clip = next((shared_data / "wearable" / "tobii_g3").glob("bdd04afa*.mp4"))
    image = next(frame.image for frame in Video(clip) if frame.index == 60)
    found = PretrainedDetector(["pen"])([image])[0]
    pens = [each.box for each in found if each.label == "pen" and each.score > 0.5]
    assert len(pens) == 1
    assert pens[0] == pytest.approx([1190, 735, 1257, 818], abs=20)


TRIPLETS = pl.DataFrame(
    [
        ("person", "riding", "horse"),
        ("person", "riding", "sandwich"),
        ("person", "pointing at", "airplane"),
        ("person", "walking", None),
    ],
    ["subject", "relation", "object"],
    orient="row",
)


@needs(catalog.BERT)
def test_bert_drops_what_is_senseless():
    assert plausibility.plausible_claims(TRIPLETS).equals(TRIPLETS[[0, 2, 3]])


def test_pointing_and_plain_actions_are_never_filtered(monkeypatch):
    monkeypatch.setattr(plausibility, "Plausibility", lambda: lambda rows: np.full(len(rows), -99))
    assert plausibility.plausible_claims(TRIPLETS).equals(TRIPLETS[2:])
