"""Every command's every output spares what is not its own."""

import inspect
import json
import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
import pytest
from typer.models import ArgumentInfo
from typer.testing import CliRunner

import gazelab
from gazelab.cli import app
from gazelab.core.errors import GazelabError, OutputError
from gazelab.simulate.drowsy import drowsy_session
from gazelab.simulate.two_choice import two_choice_study
from tests.wearable.headset import numbered_video

RAW = b"time,x,y\n0,1,2\n"
DATA = "in.mp4 --targets in.csv --split train --screen 800x600"
CODED = "seen.csv --behaviours coding.csv --permutations 1"

# By command: its inputs, and for each output option a name and, in a folder, a file that it writes.
# Most inputs are unusable, which shows that the refusal comes before the work.
COMMANDS = {
    "demo": ("", {"output": "out/targets.csv"}),
    "run": ("study --jobs 1", {"output": "out/status.csv"}),
    "calibrate": ("in.mp4 --targets in.csv --screen 800x600", {"output": "out.mp4"}),
    "track": ("in.mp4", {"output": "out.csv", "overlay": "out.mp4"}),
    "pupil": ("in.mp4", {"output": "out.gaze", "overlay": "out.mp4"}),
    "convert": ("in.csv", {"output": "out.csv"}),
    "correct": ("in.csv", {"output": "out.csv"}),
    "events": ("in.csv", {"output": "out.csv"}),
    "report": ("in.csv", {"output": "out.html", "tables": "out/events.csv"}),
    "replay": ("in.csv --scene in.mp4", {"output": "out.mp4"}),
    "fatigue perclos": ("in.csv", {"output": "out.csv", "closures": "c.csv", "report": "o.html"}),
    "fatigue eog": ("in.csv", {"output": "out.csv"}),
    "fatigue features": ("in.csv", {"output": "out.parquet"}),
    "fatigue fit": ("in.csv", {"output": "out.asc"}),
    "fatigue predict": ("in.csv --model in.mp4", {"output": "out.csv"}),
    "fatigue evaluate": ("in.csv", {"output": "out.csv", "windows": "w.csv", "report": "o.html"}),
    "online codes": ("--add in.csv", {"output": "out.csv"}),
    "capture codes": ("--add in.csv", {"output": "out.csv"}),
    "saliency fit": (
        "in.csv --stimuli study --model centre",
        {"output": "out.csv", "saccades": "out.zip", "report": "out.html"},
    ),
    "saliency evaluate": (
        "in.csv --stimuli study --model centre",
        {"output": "out.csv", "by_stimulus": "by.csv"},
    ),
    "saliency compare": ("in.csv --stimuli study", {"output": "out.html", "table": "out.csv"}),
    "wearable calibrate": ("in.mp4", {"output": "out.csv"}),
    "wearable track": ("in.mp4", {"output": "out.csv"}),
    "wearable map": (
        "in.csv --scene in.mp4 --corners 0,0,9,0,9,9,0,9",
        {"output": "out.csv", "layout": "l.csv", "overlay": "out.mp4"},
    ),
    "wearable markers": ("--picture in.mp4 --screen 800x600", {"output": "out.png"}),
    "attention describe": (
        "scene.csv --scene scene.mp4 --scene-start 0 --session-detector in.csv",
        {"output": "out/aois.csv", "overlay": "out.mp4"},
    ),
    "attention fit-sessions": ("study --labels in.csv", {"output": "o.csv", "table": "out.csv"}),
    "attention explain": (CODED, {"output": "out/effects.csv"}),
    "attention evaluate": (CODED, {"output": "out/scores.csv"}),
    "attention share": ("rex/triplets.csv", {"output": "out/shares.csv"}),
    "attention to-boris": ("rex/triplets.csv", {"output": "out.boris"}),
    "attention from-boris": (
        "rex/triplets.csv --project rex.boris",
        {"output": "out/rex/sessions.csv"},
    ),
    "attention dataset": (
        "rex/triplets.csv",
        {"output": "out/scenario_1_dog_rex_1/gaze_positions.csv"},
    ),
    "itracker train": (DATA, {"output": "out/curves.csv"}),
    "itracker distill": (f"{DATA} --teacher network.zip", {"output": "out/model.zip"}),
    "itracker finetune": (f"trained {DATA}", {"output": "out/curves.png"}),
    "itracker evaluate": (f"network.zip {DATA}", {"output": "out/scores.csv"}),
    "itracker export": ("in.csv", {"output": "out.onnx"}),
}
# These choose a free name for each file, or fill a folder that is theirs alone. Their tests say so.
OWN_NAMES = {"live", "saliency predict", "saliency scanpath", "capture export", "models fetch"}
READ_OR_KEPT = {
    *("against", "add", "alexnet", "aois", "behaviours", "cache", "calibration", "carry_to"),
    *("certificate", "compare", "data", "detector", "explanations", "eyes", "fields", "finetuned"),
    "checks",
    *("key", "labels", "model", "offsets", "points", "project", "recentre", "recordings", "scene"),
    *("lens", "picture", "reference", "references", "tags"),
    *("spikes", "stimuli", "targets", "triplets", "vocabulary"),
    *("saliency evaluate saccades", "saliency scanpath saccades"),
}
CASES = [(command, option) for command, (_, outputs) in COMMANDS.items() for option in outputs]
STORED = Path(__file__).parents[1] / "stored"


def commands(group=app, above=""):
    for command in group.registered_commands:
        name = command.name or command.callback.__name__.replace("_", "-")
        yield above + name, inspect.signature(command.callback).parameters
    for inner in group.registered_groups:
        yield from commands(inner.typer_instance, f"{inner.name} ")


def is_path_option(parameter):
    kind, about = get_args(parameter.annotation)
    return "Path" in str(kind) and not isinstance(about, ArgumentInfo)


def test_every_output_option_is_tried_here():
    found = {
        (command, name)
        for command, parameters in commands()
        if command not in OWN_NAMES
        for name, parameter in parameters.items()
        if is_path_option(parameter) and not {name, f"{command} {name}"} & READ_OR_KEPT
    }
    assert found == set(CASES)


def run(line):
    CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("in.csv", "in.mp4"):
        (folder / name).write_bytes(b"\0unusable")
    (folder / "study").mkdir()
    (folder / "study/p1.csv").write_bytes(RAW)
    study = two_choice_study()
    study.triplets.write_csv(folder / "seen.csv")
    study.behaviours.write_csv(folder / "coding.csv")
    numbered_video(folder / "scene.mp4", 10)
    gaze = {"time": np.arange(10) / 10, "x": 20.0 + np.arange(10), "y": 9.0 + np.arange(10)}
    pl.DataFrame(gaze).write_csv(folder / "scene.csv")
    shutil.copy(STORED / "v1-gaze-network.zip", folder / "network.zip")
    (folder / "trained").mkdir()
    shutil.copy(folder / "network.zip", folder / "trained/model.zip")
    shutil.unpack_archive(STORED / "v1-description.zip", folder / "rex")
    facts = json.loads((folder / "rex/description.json").read_text())
    facts["scene"] = [str(folder / "scene.mp4")]
    (folder / "rex/description.json").write_text(json.dumps(facts))
    run(f"attention to-boris {folder / 'rex'} -o {folder / 'rex.boris'}")
    return folder


@pytest.fixture
def line_and_file(inputs, tmp_path, monkeypatch, command, option):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    given, outputs = COMMANDS[command]
    named = (
        f"--{name.replace('_', '-')} {Path(outputs[name]).parts[0]}" for name in {"output", option}
    )
    file = Path(outputs[option])
    file.parent.mkdir(parents=True, exist_ok=True)
    return f"{command} {given} {' '.join(named)}", file


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(("command", "option"), CASES)
def test_raw_data_is_replaced_only_when_asked(line_and_file, command):
    line, file = line_and_file
    file.write_bytes(RAW)
    before = contents()
    with pytest.raises(OutputError, match=f"{file.name}.*overwrite"):
        run(line)
    assert contents() == before
    if command == "demo":  # It has no input to stumble over, and takes long.
        return
    try:
        run(f"{line} --overwrite")
    except GazelabError as error:
        is_past_the_guard = not isinstance(error, OutputError)
    else:
        is_past_the_guard = file.read_bytes() != RAW
    assert is_past_the_guard


@pytest.mark.parametrize(
    ("command", "option"), [case for case in CASES if case[0] not in ("demo", "run")]
)
def test_an_input_is_not_replaced_even_when_asked(line_and_file):
    line, file = line_and_file
    for source in {word for word in line.split() if Path(word).is_file()}:
        file.unlink(missing_ok=True)
        os.link(source, file)
        before = contents()
        with pytest.raises(OutputError, match="Choose another name"):
            run(f"{line} --overwrite")
        assert contents() == before
    assert file.exists()


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in (1, 2):
        x, y = np.random.default_rng(number).normal(400, 1, (2, 500))
        pl.DataFrame({"time": np.arange(500) / 250, "x": x, "y": y}).write_csv(f"raw{number}.csv")


@pytest.mark.parametrize("name", ["p.csv", "p.parquet", "p.gaze"])
def test_a_recording_that_may_be_the_only_copy_stays(recordings, name):
    for source in ("raw1.csv", "raw1.csv", "raw2.csv"):
        run(f"convert {source} -o {name}")
    with pytest.raises(OutputError, match="overwrite" if name != "p.gaze" else "end the name"):
        run(f"events raw1.csv -o {name}")
    with pytest.raises(OutputError, match="only copy"):
        gazelab.write(gazelab.read("raw1.csv"), name)
    Path("raw2.csv").unlink()
    with pytest.raises(OutputError, match="only copy"):
        run(f"convert raw1.csv -o {name}")
    run(f"convert raw1.csv -o {name} --overwrite")
    assert gazelab.read(name).metadata["source"] == "raw1.csv"


@pytest.mark.parametrize("name", ["p.csv", "p.parquet", "p.gaze"])
def test_a_program_can_write_again_but_not_over_a_live_recording(recordings, name):
    recording = gazelab.read("raw1.csv")
    live = replace(recording, metadata={"source": {"kind": "camera", "name": "Camera 0"}})
    for each in (recording, recording, live):
        gazelab.write(each, name)
    with pytest.raises(OutputError, match="only copy"):
        gazelab.write(live, name)


def test_a_recording_with_a_stale_sidecar_stays(recordings):
    run("convert raw1.csv -o p.csv")
    Path("p.csv").write_bytes(RAW)
    with pytest.raises(OutputError, match="only copy"):
        run("convert raw1.csv -o p.csv")


def test_a_file_that_is_read_along_stays(recordings):
    run("convert raw1.csv -o p.csv")
    Path("e.csv").symlink_to("p.csv.gazelab.json")
    with pytest.raises(OutputError, match="is read by this command"):
        run("events p.csv -o e.csv --overwrite")


@pytest.mark.filterwarnings("ignore:BIDS asks for")
def test_a_bids_recording_is_not_converted_onto_itself(recordings):
    run("convert raw1.csv --bids -o bids --subject 1")
    with pytest.raises(OutputError, match="is read by this command"):
        run("convert bids --bids -o bids --subject 1 --overwrite")


@pytest.mark.parametrize(
    ("line", "record"),
    [
        ("events raw1.csv --px-per-degree 40 -o e.csv", "e.csv.provenance.json"),
        ("fatigue perclos eyes.gaze -o e.csv --closures c.csv", "c.csv.provenance.json"),
    ],
)
def test_a_table_has_its_provenance_and_can_be_made_again(recordings, line, record):
    gazelab.write(drowsy_session(120, seed=1).tracker, "eyes.gaze")
    run(line)
    run(line)
    made = json.loads(Path(record).read_text())
    assert made["gazelab"] == gazelab.__version__
    assert made["parameters"]
    assert made["text"]
