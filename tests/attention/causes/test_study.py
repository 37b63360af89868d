import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gazelab.attention.causes import Study, load_study
from gazelab.attention.causes.coding import check_bouts
from gazelab.core.errors import GazelabWarning, InputError

CODED = ["wearer", "behaviour", "response_onset"]


@pytest.fixture
def folders(tables, tmp_path):
    """A folder for each dog, as `describe` fills them: sessions count from 1 in each."""
    triplets, coding = tables
    number = (pl.col("session").cast(int) // 4 + 1).alias("session")
    for (dog,), own in coding.partition_by("wearer", as_dict=True).items():
        (folder := tmp_path / "described" / f"{dog} day 1").mkdir(parents=True)
        triplets.join(own, "session", "semi").with_columns(number).write_csv(
            folder / "triplets.csv"
        )
        spans = own.select(
            number, onset=pl.col("response_onset") - 4, offset=pl.col("response_onset") + 1
        )
        spans.write_csv(folder / "sessions.csv")
        facts = {"scene": [f"/videos/{dog}.mp4"], "duration_s": 1200, "species": "dog"}
        (folder / "description.json").write_text(json.dumps(facts))
    return tmp_path / "described"


@pytest.fixture
def loaded(folders, tables):
    """Loads the folders with this coding, and checks it against the truth."""

    def load(table, triplets=folders, **options):
        table.write_csv(path := folders.parent / "coding.csv")
        study = load_study(triplets, path, **options)
        assert_frame_equal(
            study.sessions.select(CODED), tables[1].select(CODED), check_row_order=False
        )
        return study

    return load


def by_session(coding):
    return coding.with_columns(
        pl.col("session").cast(int) // 4 + 1, recording=pl.col("wearer") + " day 1"
    )


def boris(coding, shift=0.0):
    return coding.select(
        (pl.col("wearer") + " day 1").alias("Observation id"),
        pl.col("wearer").alias("Subject"),
        pl.col("behaviour").alias("Behavior"),
        pl.lit("STATE").alias("Behavior type"),
        (pl.col("response_onset") + shift).alias("Start (s)"),
        (pl.col("response_onset") + shift + 2).alias("Stop (s)"),
    )


def test_folders_join_a_table_by_recording(loaded, tables, study):
    joined = loaded(by_session(tables[1]))
    assert len(joined.triplets) == len(study.triplets)
    assert joined.n_wearers == 4


def test_a_table_as_typed(loaded, tables):
    typed = by_session(tables[1]).with_columns(
        pl.format("00{}", "session").alias("session"),
        pl.col("recording").str.to_uppercase(),
        behaviour=pl.when(pl.col("session") == 3)
        .then(pl.col("behaviour").str.to_titlecase())
        .otherwise("behaviour"),
        response_onset=pl.format(
            "{}:{},0",
            pl.col("response_onset").cast(int) // 60,
            (pl.col("response_onset").cast(int) % 60).cast(str).str.zfill(2),
        ),
    )
    loaded(
        typed.rename(
            {"behaviour": "Behavior", "response_onset": "Response onset (s)", "wearer": "Dog"}
        )
    )


def test_boris_observations_are_found_by_name_or_by_video(loaded, tables):
    export = boris(tables[1])
    loaded(export)
    video = pl.format("C:\\films\\{}.mp4", "Subject").alias("Media file")
    loaded(export.with_columns(video, pl.format("obs of {}", "Subject").alias("Observation id")))


def test_one_table_of_triplets_takes_boris_coding_of_several_wearers(loaded, tables, tmp_path):
    tables[0].write_csv(tmp_path / "all.csv")
    loaded(boris(tables[1]), tmp_path / "all.csv")


def test_loopy_is_joined_by_the_list_of_recordings_and_gives_trials(loaded, tables, tmp_path):
    coding = tables[1].with_columns(trial=pl.col("session"), condition=pl.lit("teasing"))
    rows = [
        coding.select("condition", "trial", subject="wearer", **columns)
        for columns in (
            {
                "Behaviour": pl.lit("trial"),
                "Value": "trial",
                "Start": pl.col("response_onset") - 5,
                "Stop": pl.col("response_onset") + 2,
            },
            {
                "Behaviour": "behaviour",
                "Value": "behaviour",
                "Start": "response_onset",
                "Stop": pl.lit(None, pl.Float64),
            },
        )
    ]
    by_session(coding).select("recording", "wearer").unique().write_csv(tmp_path / "list.csv")
    study = loaded(pl.concat(rows), recordings=tmp_path / "list.csv")
    assert set(study.sessions["trial"]) == set(coding["trial"])
    assert set(study.sessions["condition"]) == {"teasing"}


def test_a_session_that_nothing_follows_had_no_response(folders, tables):
    going = tables[1].filter(behaviour="going")
    boris(going).write_csv(path := folders / "going.csv")
    sessions = load_study(folders, path).sessions
    assert dict(sessions["behaviour"].value_counts().rows()) == {
        "going": len(going),
        "no response": 120 - len(going),
    }
    assert sessions["wearer"].unique_counts().to_list() == [30] * 4


def test_the_experimenters_actions_are_not_the_wearers(loaded, tables):
    points = boris(tables[1], -2).with_columns(Subject=pl.lit("Ann"), Behavior=pl.lit("points"))
    both = pl.concat([boris(tables[1]), points])
    with pytest.raises(InputError, match=r"mixes Ann, dog 0\..*`wearers`"):
        loaded(both)
    loaded(both, wearers=[f"dog {n}" for n in range(4)])


@pytest.mark.parametrize("shift", [-500, 47, 1.7e9])
def test_coding_on_another_clock_is_refused_until_its_offset_is_given(loaded, tables, shift):
    late = tables[1].with_columns(pl.col("response_onset") + shift)
    for table, offset in (
        (by_session(late), shift),
        (boris(tables[1], shift), shift),
    ):
        with pytest.raises(InputError, match="another clock"):
            loaded(table)
        loaded(table, offset=offset)


def test_a_few_slow_responses_are_no_other_clock():
    opens = np.arange(18) * 10.0
    times = opens + np.where(np.arange(18) < 3, 5.8, 2.0)
    check_bouts(times, opens, opens + 4.5, None, "Slow", search=True)
    with pytest.raises(InputError, match="another clock"):
        check_bouts(times + 3, opens, opens + 4.5, None, "Shifted", search=True)


def test_a_number_for_no_response_is_refused(tables):
    coded = pl.when(pl.col("behaviour") == "going").then("response_onset").otherwise(-1)
    with pytest.raises(InputError, match="'staring' have the response_onset -1"):
        Study.of(tables[0], tables[1].with_columns(coded))


def test_two_subjects_of_one_video_are_not_two_wearers(loaded, tables):
    actor = pl.when(pl.col("Behavior") == "going").then(pl.lit("Rex")).otherwise(pl.lit("Ann"))
    with pytest.raises(InputError, match=r"mixes Ann, Rex.*`wearers`"):
        loaded(boris(tables[1]).with_columns(Subject=actor))


def test_sessions_that_repeat_across_wearers_need_the_triplets_wearer(tables):
    with pytest.raises(InputError, match="Add a column 'wearer' to the triplets"):
        Study.of(tables[0], by_session(tables[1]).drop("recording"))


def test_latencies_and_milliseconds_are_other_clocks(loaded, tables):
    for wrong in (pl.lit(4.0), pl.col("response_onset") * 1000):
        with pytest.raises(InputError, match="another clock"):
            loaded(by_session(tables[1]).with_columns(response_onset=wrong))


def test_coding_that_cannot_be_joined_says_why(loaded, tables):
    table = by_session(tables[1])
    for wrong, message in (
        (table.drop("recording", "wearer"), "which recording"),
        (table.drop("response_onset"), "no column 'response_onset'"),
        (table.with_columns(pl.col("session") + 500), "same names"),
        (pl.concat([table, table.head(1).with_columns(behaviour=pl.lit("x"))]), "lines 2 and 122"),
        (boris(tables[1]).drop("Observation id"), "Name the observations"),
    ):
        with pytest.raises(InputError, match=message):
            loaded(wrong)


def test_uncut_sessions_and_untimed_triplets_are_not_passed_over(tables):
    triplets, coding = tables
    with pytest.warns(GazelabWarning, match="No response_onset"):
        Study.of(triplets, coding.drop("response_onset"))
    with pytest.raises(InputError, match="cannot be cut"):
        Study.of(triplets.with_columns(pl.col("onset", "offset") * None), coding)


def test_a_file_of_coding_in_each_folder(folders, tables):
    for (dog,), own in tables[1].partition_by("wearer", as_dict=True).items():
        bouts = own.select("behaviour", start="response_onset")
        bouts.head(0 if dog == "dog 3" else len(own)).write_csv(
            folders / f"{dog} day 1" / "coding.csv"
        )
    files = sorted(folders.glob("*/coding.csv"))
    with pytest.warns(GazelabWarning, match="30 of 120 sessions have no coding|No wearer is named"):
        sessions = load_study(folders, files, only=["Going"]).sessions
    assert set(sessions["behaviour"]) == {"going", "no response"}
    assert sessions["wearer"].n_unique() == 3
    with pytest.raises(InputError, match="No behaviour 'gong'"):
        load_study(folders, files, only=["gong"])


@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
def test_one_dog_is_taken_from_a_real_loopy_export_of_many(shared_data, tmp_path):
    path = shared_data / "formats/loopy/unwilling_unable_scoring_data.csv"
    own = pl.read_csv(path, infer_schema_length=None).filter(subject="Jurij", condition="teasing")
    trials = own.filter(Behaviour="trial").sort("Start")
    seen = trials.select(session=pl.int_range(pl.len()), onset="Start", offset="Stop")
    seen = seen.with_columns(subject=pl.lit("person"), relation=pl.lit("giving"), object=None)
    seen.write_csv(tmp_path / "Jurij.csv")
    pl.DataFrame({"recording": "Jurij", "condition": "teasing"}).write_csv(tmp_path / "list.csv")
    sessions = load_study(tmp_path / "Jurij.csv", path, tmp_path / "list.csv").sessions
    firsts = own.filter(pl.col("Behaviour") != "trial").sort("Start").unique("trial", keep="first")
    assert sessions["trial"].cast(int).to_list() == trials["trial"].to_list()
    assert sessions["response_onset"].drop_nulls().to_list() == sorted(firsts["Start"])
    assert set(sessions["wearer"]) == {"Jurij"}
