import json
import os
import shutil
import stat

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gazelab
from gazelab.core.errors import InputError, OutputError
from gazelab.saliency import endpoints
from gazelab.study.output import open_output
from gazelab.study.steps import analysis as analysis_step
from tests.study.recordings import PX_PER_DEGREE, write_recording

pytestmark = pytest.mark.slow


def states(run):
    return dict(run.status["file", "status"].iter_rows())


def tables_in(folder):
    return {f.name: f.read_bytes() for f in folder.glob("*.csv") if f.name != "status.csv"}


def test_the_tables_hold_what_the_single_commands_give(study, tmp_path, run_here):
    before = {file: file.read_bytes() for file in study.rglob("*.*")}
    run = run_here(study, out := tmp_path / "out")
    assert before == {file: file.read_bytes() for file in study.rglob("*.*")}
    assert (run.participants, run.recordings, run.excluded, run.notes) == (6, 6, 1, [])
    assert_frame_equal(pl.read_csv(out / "status.csv").drop("message"), run.status.drop("message"))

    alone = gazelab.detect_events(gazelab.read(study / "p2.asc", px_per_degree=PX_PER_DEGREE))
    events = pl.read_csv(out / "events.csv").filter(participant="p2")
    assert_frame_equal(events[alone.columns[:-1]], alone.drop("detector"))
    begun = events.drop_nulls("trial")
    assert (begun["trial"] == begun["onset"] // 5 + 1).all()

    trials = pl.read_csv(out / "trials.csv")
    first = trials.filter(participant="p2", trial=1).row(0, named=True)
    fixations = alone.filter(pl.col("onset") < first["offset"], kind="fixation")
    assert first["fixation_duration"] == pytest.approx(fixations["duration"].mean())
    assert (first["stimulus"], first["condition"], first["group"]) == (
        "scene0.png",
        "easy",
        "short",
    )
    assert len(trials) == 24
    assert len(pl.read_csv(out / "aoi_measures.csv")) == 48
    assert len(pl.read_csv(out / "windows.csv")) == 12

    people = pl.read_csv(out / "participants.csv")
    assert people["age"].to_list() == [21.5, 22.5, 23.5, 24.5, 25.5, 26.5]
    assert people.filter("excluded")["participant"].to_list() == ["p5"]
    assert "lost gaze is 0.7" in people["exclusion"][4]
    assert people["fixation_duration", "perclos"].row(4) == (None, None)

    test = pl.read_csv(out / "comparisons.csv").filter(factor="group", measure="fixation_duration")
    assert test["test", "first", "n_first", "n_second"].row(0) == ("welch", "Long", 2, 3)
    assert -0.35 < test["difference"][0] < -0.1
    record = json.loads((out / "gazelab-study.json").read_text())
    assert record["methods"] in (out / "report.html").read_text().replace("&#39;", "'")
    assert str(tmp_path) not in json.dumps(record)
    figures = {file.name: file.read_text() for file in (out / "figures").iterdir()}
    assert {"quality.svg", "heat-maps-2.svg", "means-by-group.svg"} <= {*figures}
    assert "Fixation duration" in figures["means-by-group.svg"]


def test_only_what_changed_is_redone(study, tmp_path, run_here, monkeypatch):
    for number in (3, 4, 5, 6):
        (study / f"p{number}.asc").unlink()
    out, detected = tmp_path / "out", []
    detect = analysis_step.detect_events
    monkeypatch.setattr(analysis_step, "detect_events", lambda *a: detected.append(1) or detect(*a))
    run_here(study, out)
    first, written = tables_in(out), (out / "events.csv").stat().st_mtime_ns

    os.utime(study / "p1.asc")
    assert set(states(run_here(study, out)).values()) == {"cached"}
    assert (out / "events.csv").stat().st_mtime_ns == written

    (out / "trials.csv").write_text("edited")
    with pytest.raises(OutputError, match=r"trials.csv has changed.*overwrite"):
        run_here(study, out)
    assert set(states(run_here(study, out, overwrite=True)).values()) == {"cached"}
    assert tables_in(out) == first

    assert run_here(study, out, exclude={"P02": "slept"}).excluded == 1
    assert len(detected) == 2

    (study / "aois.csv").write_text("name,left,top,right,bottom\nall,0,0,1920,1080\n")
    assert set(states(run_here(study, out)).values()) == {"done"}
    assert set(pl.read_csv(out / "aoi_measures.csv")["aoi"]) == {"all"}
    assert len(detected) == 2

    status = (study / "p2.asc").stat()
    (study / "p2.asc").write_bytes((study / "p2.asc").read_bytes().replace(b"hard", b"hurt"))
    os.utime(study / "p2.asc", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert states(run_here(study, out)) == {"p1.asc": "cached", "p2.asc": "done"}

    assert set(states(run_here(study, out, px_per_degree=20)).values()) == {"done"}
    assert len(detected) == 5

    (study / "p2.asc").unlink()
    (study / "aois.csv").unlink()
    run_here(study, out)
    assert not (out / "aoi_measures.csv").exists()
    assert len(list((out / ".gazelab-cache").glob("*.zip"))) == 2

    for entry in (out / ".gazelab-cache").glob("*.zip"):
        entry.write_bytes(entry.read_bytes()[:-900])
    assert states(run_here(study, out)) == {"p1.asc": "done"}


def test_a_file_that_the_recording_points_to_counts_as_input(tmp_path, run_here):
    write_recording(file := tmp_path / "study" / "p1.asc", 5, 0)
    line = "TRIALID 1\nMSG\t1000000 !V IAREA FILE ../words.ias\n"
    file.write_text(file.read_text().replace("TRIALID 1\n", line))
    for name in ("first", "other"):
        (tmp_path / "words.ias").write_text(f"RECTANGLE 1 0 0 1920 1080 {name}\n")
        run_here(file.parent, tmp_path / "out", pages="none")
        assert pl.read_csv(tmp_path / "out" / "aoi_measures.csv")["aoi"].to_list() == [name]


def test_bad_files_stop_no_other_and_names_stay_text(tmp_path, cli):
    study, out = tmp_path / "study", tmp_path / "out"
    write_recording(study / "=<b>x #1?.asc", 5, 0)
    (study / "empty.asc").touch()
    (study / "junk.csv").write_bytes(np.random.default_rng(0).bytes(3000))
    (study / "notes.txt").write_text("All went well.\n")
    for file in study.iterdir():
        file.chmod(stat.S_IRUSR)
    done = cli("run", study, "-o", out, "--jobs", "1", "--px-per-degree", "40")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "1 done, 0 cached, 2 failed" in done.stdout
    status = pl.read_csv(out / "status.csv")
    assert status["file"].to_list() == ["'=<b>x #1?.asc", "empty.asc", "junk.csv"]
    assert "is empty" in status["message"][1]
    assert pl.read_csv(out / "recordings.csv")["unit"].to_list() == ["deg"]
    page = (out / "report.html").read_text()
    assert "<b>x" not in page
    assert 'href="recordings/%3D%3Cb%3Ex%20%231%3F.asc.html"' in page
    assert "Data quality" in (out / "recordings" / "=<b>x #1?.asc.html").read_text()


def test_a_fault_in_gazelab_fails_one_file(study, tmp_path, run_here, monkeypatch):
    monkeypatch.setattr(analysis_step, "tidy_tables", lambda _: 1 / 0)
    run = run_here(study, tmp_path / "out", ignore=["p[2-6]*"])
    assert run.failed["message"][0].startswith("Unexpected ZeroDivisionError")
    assert "ZeroDivisionError" in run.report.read_text()


def test_a_table_of_several_people_gives_a_recording_for_each(tmp_path, run_here):
    (study := tmp_path / "study").mkdir()
    time = np.arange(600) / 200
    noise = np.random.default_rng(0).normal(0, 0.5, 600)
    parts = [
        pl.DataFrame({"subject": name, "time": time, "x": x + noise, "y": 300 + noise})
        for name, x in (("anna", 100), ("Ann", 700))
    ]
    pl.concat(parts).write_csv(study / "all.csv", separator=";", decimal_comma=True)
    run = run_here(study, tmp_path / "out", pages="none")
    assert states(run) == {"all.csv": "done"}
    events = pl.read_csv(tmp_path / "out" / "events.csv")
    places = events.group_by("participant").agg(pl.mean("x").round())
    assert dict(places.iter_rows()) == {"anna": 100, "Ann": 700}


def test_every_real_format_is_found_and_read(shared_data, tmp_path, run_here):
    (study := tmp_path / "study").mkdir()
    for name in (
        "bids",
        "gazepoint",
        "pupil_core",
        "pupil_invisible",
        "pupil_neon",
        "smi",
        "tobii",
    ):
        (study / name).symlink_to(shared_data / "formats" / name)
    shutil.copy(shared_data / "formats" / "eyelink" / "mono250.asc.gz", study)
    run = run_here(study, tmp_path / "out", pages="none", method="engbert-kliegl")
    assert run.failed.rows() == []
    assert list(run.passed_over) == ["gazepoint/User 1_fixations.csv"]
    assert run.recordings == len(run.status) == 14


def test_results_never_go_among_inputs_or_over_other_files(study, tmp_path, run_here):
    (other := tmp_path / "other").mkdir()
    (other / "trials.csv").write_text("mine")
    write_recording(study / "more" / "p9.asc", 2, 0)
    for out in (study, study / "stimuli" / "out", study / "more", other, other / "trials.csv"):
        with pytest.raises(OutputError, match=r"Give a new folder|overwrite|Give a folder"):
            run_here(study, out)
    assert (other / "trials.csv").read_text() == "mine"
    with open_output(tmp_path / "busy"), pytest.raises(OutputError, match="Another run"):
        run_here(study, tmp_path / "busy")


def test_results_inside_the_study_are_not_taken_for_recordings(study, run_here):
    for out in ("results", "results", "more results"):
        assert run_here(study, study / out, ignore=["p[2-6]*"]).recordings == 1


def test_a_bad_setting_is_refused_before_any_work(study, tmp_path, run_here):
    with pytest.raises(InputError, match="'best' is no method"):
        run_here(study, tmp_path / "out", method="best")
    assert not list((tmp_path / "out").rglob("*.zip"))


def test_conditions_come_from_stimuli_and_from_names(study, tmp_path, run_here):
    (study / "p1.asc").rename(study / "Anna_morning.asc")
    (study / "p2.asc").rename(study / "anna_Evening.asc")
    run = run_here(
        study,
        tmp_path / "out",
        ignore=["p?.asc"],
        names=r"(?P<participant>\w+)_(?P<when>[a-z]+)",
        conditions=["When", "condition", "colour"],
        stimulus_conditions={"zero": ["*0"], "rest": ["Scene[12].png"]},
    )
    assert run.participants == 1
    assert any("conditions names 'colour'" in note for note in run.notes)
    means = pl.read_csv(tmp_path / "out" / "conditions.csv").filter(measure="fixation_duration")
    assert set(means["level", "trials"].rows()) == {
        (level, 4) for level in ("morning", "Evening", "zero", "rest")
    }


def test_a_file_that_changes_in_mid_run_leaves_no_stale_result(tmp_path, run_here, monkeypatch):
    write_recording(file := tmp_path / "study" / "p1.asc", 2, 0)
    first, analyse = file.read_bytes(), analysis_step.analyse_input
    with monkeypatch.context() as patch:
        patch.setattr(
            analysis_step, "analyse_input", lambda job: [write_recording(file, 1, 1), analyse(job)]
        )
        run = run_here(file.parent, tmp_path / "out", pages="none")
    assert "changed during the run" in run.failed["message"][0]
    file.write_bytes(first)
    assert states(run_here(file.parent, tmp_path / "out", pages="none")) == {"p1.asc": "done"}


def test_webgazer_is_not_said_to_have_seen_no_blink(shared_data, tmp_path, run_here):
    (study := tmp_path / "study").mkdir()
    shutil.copy(shared_data / "formats" / "webgazer" / "jspsych_group-d.json", study)
    run_here(study, tmp_path / "out", pages="none")
    columns = pl.read_csv(tmp_path / "out" / "trials.csv").columns
    assert "observed" in columns
    assert not {"fixation_rate", "blink_rate", "perclos"} & set(columns)


def test_saliency_that_is_switched_off_leaves_nobodys_fixations(study, tmp_path, run_here):
    out = tmp_path / "out"
    run_here(study, out, ignore=["p[3-6]*"], saliency=True, saliency_model="centre")
    assert len(list(out.glob(".*/*-saliency.zip"))) == 1
    run_here(study, out, ignore=["p[2-6]*"])
    assert not list(out.glob(".*/*-saliency.zip"))


@pytest.mark.parametrize(
    "deleted", [[], [".gazelab-cache"], [".gazelab-cache", ".gazelab-records"]]
)
def test_a_removed_persons_page_goes_and_the_users_files_stay(tmp_path, run_here, deleted):
    study, out = tmp_path / "study", tmp_path / "out"
    for seed, name in enumerate(("p1", "p2")):
        write_recording(study / name / "task.asc", 1, seed)
    run_here(study, out, method="engbert-kliegl")
    (mine := out / "recordings" / "notes.html").write_text("mine")
    for name in deleted:
        shutil.rmtree(out / name)
    shutil.rmtree(study / "p2")
    run_here(study, out, method="engbert-kliegl")
    assert not list(out.rglob("p2*"))
    assert (out / "recordings/p1/task.asc.html").exists()
    assert mine.read_text() == "mine"


def test_the_cross_is_not_the_stimulus(shared_cases, tmp_path, run_here):
    run_here(shared_cases / "results/cross-is-stimulus/data", tmp_path)
    trials, areas = (pl.read_csv(tmp_path / f"{name}.csv") for name in ("trials", "aoi_measures"))
    assert trials["stimulus", "stimulus_onset"].rows() == [("face.png", 0.5), ("house.png", 3.5)]
    assert areas["aoi"].to_list() == ["face", "house"]
    assert areas["time_to_first_fixation"].max() < 0.1
    assert areas["dwell_share"].min() > 0.95


def test_the_origin_and_psychopys_units_are_settings(tmp_path, run_here):
    (study := tmp_path / "study").mkdir()
    x, y = np.random.default_rng(0).normal(0.5, 0.001, (2, 300))
    pl.DataFrame({"time": np.arange(300) / 100, "x": x, "y": y}).write_csv(study / "p1.csv")
    (study / "study.toml").write_text('origin = "centre"\nunit = "norm"\nscreen = "800x600"\n')
    (study / "aois.csv").write_text("name,left,top,right,bottom\ntop_right,590,140,610,160\n")
    run_here(study, tmp_path / "out", pages="none")
    assert pl.read_csv(tmp_path / "out" / "aoi_measures.csv")["dwell_share"].to_list() == [1]


def test_recordings_with_the_suffixes_of_other_programs(shared_cases, tmp_path, run_here):
    for case in ("eprime", "data-viewer-fixations", "iohub", "cloud-surface-gaze"):
        shutil.copytree(shared_cases / "files" / case, tmp_path / "study" / case)
    (tmp_path / "study" / "budget.xls").write_text("item\tprice\nchin rest\t300\n")
    run = run_here(tmp_path / "study", tmp_path / "out", pages="none", method="engbert-kliegl")
    assert run.failed.rows() == []
    assert (len(run.status), run.recordings, list(run.passed_over)) == (4, 5, ["budget.xls"])


def test_recordings_that_sit_on_a_loss_code_are_excluded(shared_cases, tmp_path, run_here):
    assert run_here(shared_cases / "files/loss-codes/data", tmp_path).failed.rows() == []
    people = pl.read_csv(tmp_path / "participants.csv")
    assert people.filter("excluded")["participant"].to_list() == ["p03", "p04"]


def test_the_saliency_step_reuses_the_events(study, tmp_path, run_here, monkeypatch):
    monkeypatch.setattr(endpoints, "detect_events", lambda *_: pytest.fail("Detected again."))
    run_here(study, tmp_path / "out", ignore=["p[3-6]*"], saliency=True, saliency_model="centre")
    scored, events = (pl.read_csv(tmp_path / "out" / f"{n}.csv") for n in ("saliency", "events"))
    assert (
        0.5 < len(scored) / len(events.filter(pl.col("kind").is_in(["fixation", "pursuit"]))) <= 1
    )


def test_failures_findings_and_pages_name_the_keys_to_set(tmp_path, run_here):
    (study := tmp_path / "study").mkdir()
    gaze = pl.DataFrame({"time": np.arange(200) / 100, "x": np.arange(200) // 50 * 99, "y": 300})
    gaze.write_csv(study / "p1.csv")
    gaze.rename({"x": "a", "y": "b"}).write_csv(study / "p3.csv")
    result = run_here(study, tmp_path / "out", method="engbert-kliegl")
    assert "columns = {" in result.failed.filter(file="p3.csv")["message"][0]
    advice = "give px_per_degree, or screen, screen_cm and distance_cm in study.toml."
    for name in ("recordings.csv", "report.html", "recordings/p1.csv.html"):
        assert advice in (tmp_path / "out" / name).read_text(encoding="utf-8")
    with pytest.raises(InputError, match=r"give screen and screen_cm in study\.toml"):
        run_here(study, tmp_path / "other", camera_at="top")
