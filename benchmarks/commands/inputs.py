"""A large input for each command that has one: real where the data allows, and else simulated."""

import gzip
import shlex
import shutil
from pathlib import Path

import polars as pl

from benchmarks.attention.describe_speed import loop_clips
from benchmarks.report.size import long_recording
from gazelab import detect_events, read
from gazelab.formats import write
from gazelab.simulate.drowsy import drowsy_session
from gazelab.simulate.two_choice import two_choice_study
from tests.attention.test_session_detector import write_walks
from tests.camera.recordings import DATA as CAMERA
from tests.camera.recordings import laptop, pursuit
from tests.manual.inputs.cameras import crowd_study
from tests.saliency.osie import load_osie
from tests.study.recordings import write_study
from tests.wearable.headset import write_headset

DATA = CAMERA.parent
_FACES = "faces --targets faces.csv --screen 1920x1080"
_CODED = "seen.csv --behaviours coding.csv"
_PAINTING = "painting/gazeData_world.tsv --scene painting/worldCamera.mp4"

SMALL = (
    "demo -o demo",
    "correct small.asc --checks small-checks.csv -o small.gaze",
    "online init site",
    "online codes --add own-codes.csv --data online -o codes.csv",
    "online erase first-code --data online --yes",
)
"""What the manual's examples leave out."""

LARGE = (
    "convert hour.csv -o hour.gaze",
    "correct hour.csv --checks checks.csv --px-per-degree 40 -o corrected.gaze",
    "init unset",
    "calibrate dots.mp4 --targets dots.csv --screen 2560x1440 -o me.cal",
    "track task.mp4 --calibration me.cal -o tracked.csv",
    "pupil eye.avi -o pupil.csv",
    "fatigue eog eog.csv --vertical v --horizontal h -o movements.csv",
    "fatigue features eog.csv --vertical v --horizontal h --eyes driver.gaze -o features.csv",
    "fatigue fit features.csv -o lab.fatigue",
    "fatigue predict features.csv --model lab.fatigue -o predicted.csv",
    "fatigue evaluate features.csv -o scores.csv",
    "saliency scanpath pictures -o scanpaths",
    "saliency evaluate fixations.csv --stimuli pictures",
    "saliency fit fixations.csv --stimuli pictures -o mine.zip",
    "saliency compare fixations.csv --stimuli pictures -o compared.html",
    "wearable calibrate headset --targets marks.csv -o headset.cal",
    "wearable track headset --calibration headset.cal -o headset.csv",
    f"wearable map {_PAINTING} --reference painting/referenceImage.jpg -o mapped.gaze",
    "replay minute/looped.csv --scene minute/looped.mp4 -o replayed.mp4",
    "attention describe minute/looped.csv -o described",
    "attention to-boris described -o study.boris",
    "attention from-boris described --project study.boris -o coded",
    "attention dataset described -o dogsview",
    "attention fit-sessions rex-walk bo-walk --labels attentive.csv -o dogs.detector",
    f"attention explain {_CODED} -o causes",
    f"attention evaluate {_CODED} -o explained",
    "attention share described -o shares",
    f"itracker train {_FACES} --split train --network compact --passes 2 -o run",
    f"itracker distill {_FACES} --split train --teacher run --passes 2 -o student",
    f"itracker finetune run {_FACES} --split train --passes 1 -o tuned",
    f"itracker evaluate run faces {_FACES} --targets others.csv --split train --split test -o run2",
    "itracker export run -o gaze.onnx",
    "capture codes 10000 --data crowd -o many.csv",
    "online codes 10000 --data online -o more.csv",
)


def _copy(source):
    return lambda path: (shutil.copytree if source.is_dir() else shutil.copyfile)(source, path)


def _small(path):
    path.write_bytes(gzip.decompress((DATA / "formats/eyelink/bino1000.asc.gz").read_bytes()))


def _hour(path):
    long_recording(60, 0.02).samples.select("time", "x", "y", "pupil").write_csv(path)


def _checks(path, recording="hour.csv"):
    looks = detect_events(read(recording)).filter(pl.col("duration") > 0.4, kind="fixation")
    looks.select("onset", "offset", pl.col("x") + 10, "y").gather_every(10).write_csv(path)


def _unset(path):
    shutil.copytree(write_study(Path("study"), 20), path, ignore=shutil.ignore_patterns("*.toml"))


def _pictures(path):
    path.mkdir()
    tables = []
    for one in load_osie("test")[:20]:
        shutil.copyfile(one.source, path / one.source.name)
        seen = one.fixations.select("observer", "x", "y", "duration")
        tables.append(seen.with_columns(stimulus=pl.lit(one.source.name)))
    pl.concat(tables).write_csv("fixations.csv")


def _minute(path):
    path.mkdir()
    loop_clips(path, 60)


def _drive(path):
    session = drowsy_session(7200, seed=1)
    eog = pl.DataFrame({"v": session.eog.vertical, "h": session.eog.horizontal})
    eog.select(pl.all(), time=pl.int_range(pl.len()) / session.eog.rate_hz).write_csv(path)
    write(session.tracker, "driver.gaze")


def _two_choices(path):
    study = two_choice_study(30, 20)
    study.triplets.write_csv(path)
    study.behaviours.write_csv("coding.csv")


MAKERS = {
    "small.asc": _small,
    "hour.csv": _hour,
    "checks.csv": _checks,
    "small-checks.csv": lambda path: _checks(path, "small.asc"),
    "own-codes.csv": lambda path: path.write_text("code\nfirst-code\nsecond-code\n"),
    "study": lambda path: write_study(path, 20),
    "unset": _unset,
    "pictures": _pictures,
    "minute": _minute,
    "dots.mp4": _copy(pursuit("A both").frames),
    "dots.csv": lambda path: pursuit("A both").targets.write_csv(path),
    "task.mp4": _copy(pursuit("A horizontal").frames),
    "eye.avi": _copy(DATA / "eyes/videos/pupilcore_3.avi"),
    "eog.csv": _drive,
    "headset": lambda path: write_headset(path.parent),
    "painting": _copy(DATA / "wearable/surfaces/painting"),
    "rex-walk": lambda path: write_walks(path.parent.resolve()),
    "seen.csv": _two_choices,
    "faces": _copy(laptop(2, 2).frames),
    "faces.csv": lambda path: laptop(441, 990).targets.write_csv(path),
    "others.csv": lambda path: laptop(131, 400).targets.write_csv(path),
    "crowd": crowd_study,
}
MAKERS["fixations.csv"] = lambda _: _pictures(Path("pictures"))


def provide(arguments, run):
    """Make a command's missing inputs, and `run` the commands whose results it needs."""
    earlier = {words[-1]: words for words in map(shlex.split, (*LARGE, *SMALL))}
    for word in arguments[1 : arguments.index("-o") if "-o" in arguments else None]:
        if (path := Path(Path(word).parts[0])).exists():
            continue
        if path.name in MAKERS:
            MAKERS[path.name](path)
        elif earlier.get(word, arguments) != arguments:
            provide(earlier[word], run)
            run(earlier[word])
