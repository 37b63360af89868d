import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from gazelab import GazelabError

ROWS = [(0.0, 1012.5, 384.25), (0.004, None, None), (0.008, -15.5, 386.0)]
CLEAN = "time,x,y\n0,1012.5,384.25\n0.004,,\n0.008,-15.5,386\n"


def rows(recording):
    return recording.samples["time", "x", "y"].rows()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.upper().replace("\n", ",\r").encode("utf-8-sig"),
        CLEAN.replace(",,", ",NaN,n/a").replace(",", "   "),
        CLEAN.replace("-", "\u2212").replace("1012.5", '"1,012.5"'),
        CLEAN.replace("0.004", "\n,,\ntime,x,y\n0.004"),
        "Gaze in x and y\n\n" + CLEAN + "Total,997,770.25\n",
        "Timestamp (ms),Gaze X [px],GazeY\n500,1012.5,384.25\n504,.,.\n508,-15.5,386\n",
        "t_us,x_px,y_px\n0,1012.5,384.25\n4000,-32768,-32768\n8000,-15.5,386\n",
        "time,x,y,valid\n0,1012.5,384.25,1\n0.004,7,7,0\n0.008,-15.5,386,1\n",
        "time,x,y\n13:00:00.000,1012.5,384.25\n13:00:00.004,,\n13:00:00.008,-15.5,386\n",
        CLEAN.replace("\n0,", "\n0.0,").replace("\n0.", "\n2024-01-31T13:00:00."),
    ],
    ids=lambda _: "",
)
def test_a_table_however_it_was_saved(content, read_text):
    assert rows(read_text(content)) == ROWS


def test_parquet_and_a_workbook_with_a_cover(tmp_path, read):
    table = pl.DataFrame(ROWS, ["Time", "X", "Y"], orient="row")
    start = datetime.datetime(2024, 1, 1)
    table.with_columns(Time=start + pl.duration(microseconds=pl.col("Time") * 1e6)).write_parquet(
        tmp_path / "a[1]"
    )
    with xlsxwriter.Workbook(tmp_path / "b") as book:
        book.add_worksheet("About").write("A1", "A study")
        table.write_excel(book, "Gaze", position="B3")
    assert rows(read(tmp_path / "a[1]")) == rows(read(tmp_path / "b")) == ROWS


def test_a_column_map_by_name_or_by_number(read_text):
    named = read_text(
        CLEAN.replace("time,x,y", "Zeit,Blick Ä,x"),
        columns={"time": "zeit", "x": "Blick Ä", "y": "x"},
    )
    bare = CLEAN.partition("\n")[2].replace(",", ";").replace(".", ",")
    assert rows(named) == rows(read_text(bare, columns={"time": "1", "x": "2", "y": "3"})) == ROWS
    with pytest.raises(GazelabError, match="`columns"):
        read_text(CLEAN, columns={"x": "absent"})
    with pytest.raises(GazelabError, match="Give one of: time, x, y"):
        read_text(CLEAN, columns={"z": "x"})


@pytest.mark.parametrize("step", [1, 0.5, 1000])
def test_an_ambiguous_time_unit_is_named_with_its_option(step, read_text):
    text = "time,x,y\n" + "".join(f"{index * step},5,6\n" for index in range(9))
    with pytest.raises(GazelabError, match=r"'time' is ambiguous.*Hz in ms.*`time_unit"):
        read_text(text)
    assert read_text(text, time_unit="ms").rate_hz == pytest.approx(1000 / step)


@given(st.floats(3, 900), st.sampled_from([1, 1e3, 1e6, 1e9]))
def test_the_only_fitting_time_unit_is_found(read_text, rate, ticks):
    text = "timestamp,x,y\n" + "".join(
        f"{(7 + index / rate) * ticks:.6f},5,6\n" for index in range(9)
    )
    assert read_text(text).rate_hz == pytest.approx(rate, rel=1e-3)


def test_seconds_from_the_start_are_kept_and_other_clocks_start_at_zero(read_text):
    assert read_text("time,x,y\n12.5,1,2\n12.6,1,2\n").samples["time"][0] == 12.5
    dated = read_text("time,x,y\n1700000000.5,1,2\n1700000000.6,1,2\n")
    assert (dated.samples["time"][0], dated.metadata["clock"]["origin"]) == (0, 1700000000.5)


def test_a_table_with_no_time_needs_a_rate(shared_data, read):
    path = shared_data / "events/hmr/user_10/eye_0.csv"
    with pytest.raises(GazelabError, match="`rate_hz"):
        read(path)
    recording = read(path, rate_hz=200, unit="fraction")
    assert (len(recording.samples), recording.rate_hz) == (52029, pytest.approx(200))


def test_units_from_names_or_the_option(read_text):
    assert read_text("time,x_deg,y_deg\n0,1,2\n").unit == read_text(CLEAN, unit="deg").unit == "deg"
    assert rows(read_text("time,x (mm),y (mm)\n0,10,20\n")) == [(0, 1, 2)]


def test_zero_zero_is_loss_only_where_gaze_is_elsewhere(read_text):
    text = "time,x,y\n0,500,400\n0.01,0,0\n0.02,500,400\n"
    assert read_text(text).samples["x"].to_list() == [500, None, 500]
    assert read_text(text, unit="deg").samples["x"][1] == 0
    assert read_text(text.replace("500,400", "-3,2")).samples["x"][1] == 0


def test_two_eyes_in_columns_or_in_rows(read_text):
    wide = read_text(
        "time,LEFT_GAZE_X,LEFT_GAZE_Y,x_right,y_right\n0,10,20,14,20\n0.01,11,20,15,20\n"
    )
    long = read_text("time,eye,x,y\n0,L,10,20\n0,R,14,20\n0.01,L,11,20\n0.01,R,15,20\n")
    assert wide.samples.equals(long.samples)
    assert wide.samples["x"].to_list() == [12, 13]


def test_trials_that_each_count_from_zero_are_laid_end_to_end(read_text, notes):
    text = "trial,time,x,y,message\n" + "".join(
        f"{trial},{step / 8},{trial},5,{'go' * step}\n" for trial in (1, 2) for step in range(2)
    )
    recording = read_text(text)
    assert recording.samples["time", "x", "source_time"].rows() == [
        (0, 1, 0),
        (0.125, 1, 0.125),
        (1.125, 2, 0),
        (1.25, 2, 0.125),
    ]
    assert recording.trials["onset"].to_list() == [0, 1.125]
    assert recording.messages["time"].to_list() == [0.125, 1.25]
    assert "starts again" in notes(recording)


@given(st.permutations(range(40)))
def test_shuffled_rows_are_sorted(read_text, order):
    recording = read_text("time_ms,x,y\n" + "".join(f"{4 * step},{step + 1},9\n" for step in order))
    assert recording.samples["x"].to_list() == list(range(1, 41))


def test_participants_are_not_mixed(read_text):
    text = "subject,time,x,y\na,0,1,2\nb,0,3,4\n"
    with pytest.raises(GazelabError, match="2 participants"):
        read_text(text)
    assert rows(read_text(text, select="b")) == [(0, 3, 4)]


def test_stamps_that_a_spreadsheet_rounded_are_refused(read_text):
    with pytest.raises(GazelabError, match="only 1 different time stamps"):
        read_text("time_ns,x,y\n" + "1.68509E+18,5,6\n" * 50)


def test_other_columns_settle_a_doubtful_number(read_text):
    assert read_text("time;x;y\n0,5;1,250;2\n").samples["x"][0] == 1.25
    assert read_text("time;x;y\n0.5;1,250;2\n").samples["x"][0] == 1250
    with pytest.raises(GazelabError, match="could be a decimal"):
        read_text("time;x;y\n0;1,250;2\n")


def test_a_cut_inside_the_last_number_is_seen(read_text, notes):
    text = "time,x,y\n" + "".join(f"{step / 100},512.25,384.25\n" for step in range(20))
    for lost in range(2, 18):
        recording = read_text(text[:-lost])
        assert (len(recording.samples), "cut short in line 21" in notes(recording)) == (19, True)


def test_utf_8_among_numbers_is_not_taken_for_another_encoding(read_text):
    assert read_text("time,x,y,label\n0,\u22121,2,caf\u00e9\n").samples.row(0) == (
        0,
        -1,
        2,
        "caf\u00e9",
    )


def test_a_stray_quote_swallows_no_rows(read_text):
    recording = read_text('time,x,y,note\n0,1,2,"open\n0.1,1,2,5" wide\n0.2,1,2,"a,\nb"\n')
    assert recording.samples["note"].to_list() == ['"open', '5" wide', "a,\nb"]


def test_a_table_of_events_is_a_recording(read_text):
    for times in (("1,1.25", "1.25,1.3"), ("1000,1250", "1250,1300")):
        recording = read_text("kind,onset,offset\nFixation,{}\nsaccade,{}\n".format(*times))
        assert recording.vendor_events["kind", "onset", "offset"].row(0) == ("fixation", 1, 1.25)


def noisy(count=100, **columns):
    """Gaze at 250 Hz that never repeats, about (500, 400)."""
    rng = np.random.default_rng(0)
    x, y = rng.normal([[500], [400]], 9, (2, count))
    return pl.DataFrame({"time_ms": np.arange(count) * 4, "x": x, "y": y}).with_columns(**columns)


ROW = pl.int_range(pl.len())
BLINK = ROW.is_between(40, 49)


def during_blink(value, otherwise):
    return pl.when(BLINK).then(value).otherwise(otherwise)


@pytest.mark.parametrize(
    "table",
    [
        noisy(validity=~BLINK),
        noisy(validity=during_blink(4, 0)),
        noisy(left_valid=~BLINK, valid_right=~BLINK),
        noisy(left_gaze_point_validity=during_blink(0, 1)).rename({"x": "lx", "y": "ly"}),
        noisy(x=during_blink(0, pl.col("x") - 500), y=during_blink(0, pl.col("y") - 400)),
        noisy(x=during_blink(0, "x"), y=during_blink(1080, "y"), pupil=during_blink(0, 900)),
        noisy(x=during_blink(9999, "x"), y=during_blink(9999, "y")),
        noisy(x=during_blink(0, "x"), y=during_blink(0, "y"), state=pl.lit("reading")),
    ],
    ids=lambda _: "",
)
def test_each_mark_for_lost_gaze(table, read_text):
    samples = read_text(table.write_csv(), origin="top-left").samples
    assert samples["x"].is_null().arg_true().to_list() == list(range(40, 50))
    assert "state" not in samples


def test_a_valid_cue_says_nothing_of_gaze(read_text):
    text = noisy(trial=ROW // 50, valid=ROW // 50).write_csv()
    assert read_text(text).samples["x"].null_count() == 0
    assert read_text(text, columns={"valid": "valid"}).samples["x"].null_count() == 50
    assert read_text(noisy(validity=0).write_csv()).samples["x"].null_count() == 0


def test_noiseless_gaze_may_rest_on_the_origin(read_text):
    table = noisy(x=(ROW // 50) * 5.0, y=0.0)
    assert read_text(table.write_csv(), unit="deg").samples["x"].null_count() == 0


def test_other_positions_are_not_taken_for_gaze(read_text):
    def first_x(table, **options):
        return read_text(table.write_csv(), **options).samples["x"][0]

    x = noisy()["x"][0]
    assert first_x(noisy(gaze_x="x", gaze_y="y", x=1, y=2)) == x
    assert first_x(noisy(gaze_x=0.1, gaze_y=0.2, gaze_z=0.9)) == x
    assert first_x(noisy(a="x", b="y", x=1, y=2), columns={"left_x": "a", "left_y": "b"}) == x
    assert first_x(noisy(fixation_x=1, fixation_y=2).rename({"x": "xpl", "y": "ypl"})) == x


@pytest.mark.parametrize(
    ("name", "scale", "unit", "kept"),
    [("", 1000, "fraction", 1000), (" (\u00b0)", 40, "deg", 40), (" [%]", 10, "fraction", 1000)],
)
def test_units_from_signs_and_sizes(name, scale, unit, kept, read_text):
    table = noisy().select("time_ms", (pl.col("x", "y") / scale).name.suffix(name))
    recording = read_text(table.write_csv())
    assert (recording.unit, recording.samples["x"][0]) == (
        unit,
        pytest.approx(noisy()["x"][0] / kept),
    )


@pytest.mark.parametrize(
    "stamps",
    [
        ("23:59:59.996", "00:00:00.000"),
        ("59:01.000", "59:01.004"),
        ("14:39:22:029", "14:39:22:033"),
        ("0 days 00:00:00", "0 days 00:00:00.004000"),
        ("31.01.2024 23:59:59.998", "01.02.2024 00:00:00.002"),
    ],
)
def test_spellings_of_a_time(stamps, read_text):
    recording = read_text("time,x,y\n{},1,2\n{},3,4\n".format(*stamps))
    assert rows(recording) == [(0, 1, 2), (0.004, 3, 4)]


@pytest.mark.parametrize(
    "text", ["# time x y\n0 1 2\n0.01 3 4\n", '"time" "x" "y"\n"1" 0 1 2\n"2" 0.01 3 4\n']
)
def test_tables_as_numpy_and_r_write_them(text, read_text):
    assert rows(read_text(text)) == [(0, 1, 2), (0.01, 3, 4)]


def test_a_given_rate_settles_the_time_unit(read_text):
    assert read_text("t,x,y\n0,1,2\n1,3,4\n", rate_hz=1000).samples["time"][1] == 0.001


def test_data_viewers_sample_report(read_text):
    recording = read_text(
        "RECORDING_SESSION_LABEL,TRIAL_INDEX,TIMESTAMP,LEFT_GAZE_X,LEFT_GAZE_Y,"
        "RIGHT_GAZE_X,RIGHT_GAZE_Y,SAMPLE_MESSAGE,cue,luminance\n"
        "p,1,900,.,.,1,2,.,up,1\np,1,901,.,.,3,4,go,up,2\np,2,902,.,.,3,4,.,down,2\n"
    )
    assert (recording.eyes, recording.messages.rows()) == (["right"], [(0.001, "go")])
    assert recording.trials.drop("onset", "offset", "stimulus").rows() == [
        ("1", "up"),
        ("2", "down"),
    ]


def test_triggers_and_rows_of_messages(read_text):
    held = read_text(noisy(marker=during_blink(7, 0)).write_csv())
    assert held.messages.rows() == [(0.16, "7")]
    between = read_text("time_ms,x,y,msg\n0,1,2,\n1,,,a\n4,1,2,\n8,,,b\n12,1,2,\n16,1,2,\n")
    assert between.samples["x"].to_list() == [1, 1, None, 1, 1]
    assert between.messages["text"].to_list() == ["a", "b"]


def test_eyes_in_rows_are_never_one_trace(read_text):
    text = "time,eye,x,y\n0,{0},10,20\n0,{1},14,20\n0.01,{0},11,20\n0.01,{1},15,20\n"
    assert read_text(text.format("Left eye", "OD")).samples["right_x"].to_list() == [14, 15]
    with pytest.raises(GazelabError, match=r"2 eyes: 0, 1\. Name one with `select"):
        read_text(text.format(0, 1))
    assert read_text(text.format(0, 1), select="1").samples["x"].to_list() == [14, 15]


def test_the_mapped_stimulus_is_not_replaced_by_a_variable(read_text):
    text = "time,x,y,stimulus,file\n0,1,2,face,a.png\n0.01,1,2,face,a.png\n"
    assert read_text(text, columns={"stimulus": "file"}).trials["stimulus"].to_list() == ["a.png"]
