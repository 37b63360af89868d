import os
import signal
import subprocess
import sys
import time

import PIL.Image
import polars as pl
import pytest
from typer.testing import CliRunner

import gazelab
from gazelab.camera import calibration_dots
from gazelab.cli import app
from gazelab.core.errors import GazelabError
from gazelab.media import Video, write_video
from gazelab.simulate import Participant, Sitting, dots

SCREEN = gazelab.Screen(1920, 1080, 34.4, 19.4)
GEOMETRY = ("--screen", "1920x1080", "--screen-cm", "34,4 X 19,4")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    """A video of nine dots with its targets and calibration, and the same as stills."""
    folder = tmp_path_factory.mktemp("camera")
    sitting = Sitting(Participant(), SCREEN, dots(calibration_dots(SCREEN, 9), dwell=1), fps=5)
    sitting.save_video(folder / "dots.mp4")
    sitting.targets.write_csv(folder / "dots.csv")
    (folder / "stills").mkdir()
    for index in range(4, 45, 5):
        PIL.Image.fromarray(sitting.image(index)).save(folder / "stills" / f"dot{index}.png")
    stills = sitting.targets[4::5].select("x", "y", file=pl.format(r"C:\lab\DOT{}.PNG", "frame"))
    stills.write_csv(folder / "stills.csv", separator=";", decimal_comma=True)
    run = cli(
        "calibrate", "dots.mp4", "--targets", "dots.csv", *GEOMETRY, "-o", "a.cal", cwd=folder
    )
    assert "Expected error" in run.stdout, run.stderr
    return folder


def test_a_video_becomes_a_recording_and_an_overlay(cli, folder):
    options = ("-o", "a.gaze", "--overlay", "seen.mp4", "--smooth", "--truncate")
    run = cli("track", "dots.mp4", "--calibration", "a.cal", *options, cwd=folder)
    assert "45 frames" in run.stdout, run.stderr
    recording = gazelab.read(folder / "a.gaze")
    assert recording.screen == SCREEN
    assert recording.samples.select("time", "x", "y").row(9) == pytest.approx(
        (1.8, 1728, 108), abs=60
    )
    assert len(list(Video(folder / "seen.mp4"))) == 45


def test_stills_are_matched_by_name_and_keep_it(cli, folder):
    cli("calibrate", "stills", "--targets", "stills.csv", *GEOMETRY, "-o", "b.cal", cwd=folder)
    cli("track", "stills", "--calibration", "b.cal", "-o", "b.csv", cwd=folder)
    table = pl.read_csv(folder / "b.csv")
    assert table.columns[:7] == ["frame", "time", "x", "y", "confidence", "openness", "state"]
    assert table.select("file", "time").row(2) == ("dot14.png", None)
    assert table.select("x", "y").row(2) == pytest.approx((192, 972), abs=60)


def test_recentring_moves_gaze_onto_its_dot(cli, folder):
    (folder / "one.csv").write_text("file,x,y\ndot24.png,1100,400\n")
    options = ("--targets", "one.csv", "--recentre", "a.cal", "-o", "c.cal")
    cli("calibrate", "stills", *options, cwd=folder)
    cli("track", "stills/dot24.png", "--calibration", "c.cal", "-o", "c.parquet", cwd=folder)
    assert pl.read_parquet(folder / "c.parquet").select("x", "y").row(0) == pytest.approx(
        (1100, 400)
    )


def test_rough_tracking_says_what_it_assumes(cli, folder):
    run = cli("track", "stills", *GEOMETRY, "--camera-at", "Left", "-o", "d.gaze", cwd=folder)
    assert "field of view" in run.stderr
    assert "sits above" not in run.stderr
    assert gazelab.read(folder / "d.gaze").screen.camera_cm == (-0.8, 9.7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("track dots.mp4 -o x.csv", "--calibration"),
        ("track -o x.csv --calibration a.cal", "--camera 0"),
        ("track none.mp4 --calibration a.cal -o x.csv", "does not exist"),
        ("track dots.csv --calibration a.cal -o x.csv", "cannot be opened as a video"),
        ("track dots.mp4 --calibration dots.csv -o x.csv", "not a gazelab calibration"),
        ("track dots.mp4 --calibration a.cal --screen 800x600 -o x.csv", "another screen"),
        ("track dots.mp4 --calibration a.cal -o x.txt", ".parquet"),
        ("track dots.mp4 --calibration a.cal -o x.csv --overlay dots.mp4", "already used"),
        ("track stills --calibration a.cal --smooth -o x.csv", "--fps"),
        ("calibrate dots.mp4 --targets dots.csv -o x.csv", "--screen"),
        ("calibrate dots.mp4 --targets dots.csv --screen wide -o x.csv", "1920x1080"),
        ("calibrate dots.mp4 stills --targets dots.csv --screen 1920x1080 -o x.csv", "for each"),
    ],
)
def test_mistakes_get_a_message_and_leave_results_alone(cli, folder, arguments, cause):
    (folder / "x.csv").write_text("earlier")
    run = cli(*arguments.split(), "--overwrite", cwd=folder)
    assert (run.returncode, "Traceback" in run.stderr) == (1, False)
    assert cause in run.stderr
    assert (folder / "x.csv").read_text() == "earlier"


def test_ctrl_c_keeps_the_new_part_and_the_old_whole(folder, tmp_path):
    image = next(iter(Video(folder / "dots.mp4"))).image
    with write_video(tmp_path / "long.mp4") as add:
        for index in range(900):
            add(image[::2, ::2].copy(), index / 30)
    (tmp_path / "gaze.csv").write_text("earlier")
    command = [sys.executable, "-m", "gazelab", "track", "long.mp4", *GEOMETRY, "-o", "gaze.csv"]
    with subprocess.Popen(
        [*command, "--overlay", "seen.mp4", "--overwrite"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as process:
        # The overlay gets its first bytes once some frames are tracked.
        while process.poll() is None and not any(f.stat().st_size for f in tmp_path.glob(".*.mp4")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert (tmp_path / "gaze.csv").read_text() == "earlier"
    assert 0 < pl.read_csv(tmp_path / "gaze-partial1.csv")["x"].count() < 900


def test_an_offline_folder_is_listed_and_its_gaps_are_explained(cli, folder, tmp_path):
    offline = os.environ | {"GAZELAB_MODELS": str(tmp_path)}
    assert cli("models", "list", env=offline).stdout.count(" missing ") == 3
    run = cli("track", "stills", "--calibration", "a.cal", "-o", "y.csv", cwd=folder, env=offline)
    assert "gazelab models fetch --to" in run.stderr


def test_help_loads_nothing_heavy(cli):
    run = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "calibrate" in run.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "polars", "cv2", "av", "matplotlib", "scipy"}


@pytest.mark.parametrize(
    "arguments",
    [
        "track dots.mp4 --screen 1920x1080 --screen-cm 34.4x19.4 -o none.csv",
        "calibrate dots.mp4 --targets dots.csv --screen 1920x1080 -o none.cal",
    ],
)
def test_without_litert_the_camera_commands_say_so(folder, monkeypatch, arguments):
    monkeypatch.chdir(folder)
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(GazelabError, match="cannot run on this computer"):
        CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
