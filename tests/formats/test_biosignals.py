import gzip
import struct
import sys

import edfio
import mne
import numpy as np
import polars as pl
import pytest

from gazelab import GazelabError
from gazelab.core.errors import GazelabWarning
from gazelab.formats.biosignals import edf, read_eog, table
from tests.formats.test_xdf import stream, xdf

UP, DOWN = np.random.default_rng(0).normal(0, 40, (2, 1000)).round(2)
TIME = np.arange(1000) / 100


@pytest.fixture
def real(shared_data):
    return shared_data / "formats" / "biosignals"


def write_edf(path, unit="uV", scale=1, **options):
    signals = [
        edfio.EdfSignal(values * scale, 100, label=name, physical_dimension=unit)
        for name, values in (("EOG U-A1", UP), ("EOG D-A1", DOWN))
    ]
    edfio.Edf(signals, **options).write(path)
    return path


@pytest.mark.parametrize(("unit", "scale"), [("uV", 1), ("UV", 1), ("mV", 1e-3), ("nV", 1e3)])
def test_edf_units_and_bipolar_channels(tmp_path, unit, scale):
    path = write_edf(tmp_path / "a.edf", unit, scale)
    eog = read_eog(path, "eog u-a1 - EOG D-A1", "EOG U-A1+EOG D-A1")
    assert eog.vertical == pytest.approx(UP - DOWN, abs=0.02)
    assert eog.horizontal == pytest.approx((UP + DOWN) / 2, abs=0.02)


@pytest.mark.parametrize("sign", [b"\xb5V ", b"\xc2\xb5V", b"\x83\xcaV"])
def test_micro_signs(tmp_path, sign):
    path = write_edf(tmp_path / "a.edf")
    path.write_bytes(path.read_bytes().replace(b"uV ", sign, 2))
    assert read_eog(path, "EOG U-A1").vertical == pytest.approx(UP, abs=0.02)


@pytest.mark.parametrize(
    ("unit", "message"),
    [("bpm", "unknown unit 'bpm'"), ("", "unknown unit"), ("?V", "unknown unit"), ("V", "spans")],
)
def test_a_unit_that_is_unknown_or_wrong_must_be_given(tmp_path, unit, message):
    path = write_edf(tmp_path / "a.edf", unit)
    with pytest.raises(GazelabError, match=message):
        read_eog(path, "EOG U-A1")
    assert read_eog(path, "EOG U-A1", unit="µV").vertical == pytest.approx(UP, abs=0.02)


def test_a_pause_in_edf_stays_a_gap(tmp_path):
    path = write_edf(tmp_path / "a.edf", annotations=[edfio.EdfAnnotation(2.5, None, "go")])
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(content.replace(b"+9\x14\x14\0", b"+12\x14\x14"))
    eog = read_eog(path, "EOG U-A1")
    assert eog.vertical == pytest.approx(np.insert(UP, 900, [np.nan] * 300), abs=0.02, nan_ok=True)
    assert eog.messages.rows() == [(2.5, "go")]


def test_cut_and_damaged_edf(tmp_path):
    path = write_edf(tmp_path / "a.edf")
    content = path.read_bytes()
    path.write_bytes(content[:-500])
    with pytest.warns(GazelabWarning, match="cut short in record 9"):
        assert read_eog(path, "EOG U-A1").vertical == pytest.approx(UP[:800], abs=0.02)
    for size in (100, 300, 800):
        path.write_bytes(content[:size])
        with pytest.raises(GazelabError, match="damaged"):
            read_eog(path, "EOG U-A1")


def test_real_bdf_equals_mne_when_read_in_pieces(real, monkeypatch):
    monkeypatch.setattr(edf, "_PIECE_BYTES", 300_000)
    path = real / "multiple_annotation_chans.bdf"
    eog, raw = read_eog(path, "EOG"), mne.io.read_raw_bdf(path, verbose="error")
    assert eog.vertical == pytest.approx(raw.get_data("EOG")[0] * 1e6, abs=0.01)
    assert eog.messages["text"].to_list() == list(raw.annotations.description)
    assert eog.messages["time"].to_numpy() == pytest.approx(raw.annotations.onset)


def test_bdf_triggers_equal_mne(real):
    path = real / "test_bdf_stim_channel.bdf"
    events = mne.find_events(mne.io.read_raw_bdf(path, verbose="error"), verbose="error")
    assert read_eog(path, "C3").messages.rows() == [(at / 500, str(code)) for at, _, code in events]


CNT = [("scan41_short.cnt", "VEOGR", 16), ("test_CNT_events_mne_JWoess_clipped.cnt", "F8", 32)]


@pytest.mark.parametrize(("name", "channel", "bits"), CNT)
def test_the_sample_width_of_cnt_is_found(real, name, channel, bits):
    raw = mne.io.read_raw_cnt(real / name, data_format=f"int{bits}", verbose="error")
    eog = read_eog(real / name, channel)
    assert eog.vertical == pytest.approx(raw.get_data([channel])[0] * 1e6, abs=0.01)
    assert len(eog.messages) == len(raw.annotations)


@pytest.mark.parametrize("fault", ["samples like noise", "a header that says 32"])
def test_an_ambiguous_sample_width_must_be_given(real, tmp_path, fault):
    content = bytearray((real / "scan41_short.cnt").read_bytes())
    if fault == "samples like noise":
        content[10_500:796_420] = (
            np.random.default_rng(0).integers(-99, 99, 392_960, "i2").tobytes()
        )
    else:
        struct.pack_into("<i", content, 864, 1535)
    (path := tmp_path / "a.cnt").write_bytes(content)
    with pytest.raises(GazelabError, match="sample width is ambiguous"):
        read_eog(path, "VEOGR")
    assert read_eog(path, "VEOGR", sample_bits=16).rate_hz == 400


def test_a_sample_width_that_the_samples_deny_is_refused(real):
    with pytest.raises(GazelabError, match="holds samples of 32 bits"):
        read_eog(real / "test_CNT_events_mne_JWoess_clipped.cnt", "F8", sample_bits=16)


def test_a_cut_cnt_file_is_named(real, tmp_path):
    for size in (500, 5000, 400_000):
        (path := tmp_path / "a.cnt").write_bytes((real / "scan41_short.cnt").read_bytes()[:size])
        with pytest.raises(GazelabError, match=r"a\.cnt"):
            read_eog(path, "VEOGR")


def test_brainvision(tmp_path):
    np.column_stack([UP * 2, DOWN / 1000, UP]).astype("<f4").tofile(tmp_path / "a.eeg")
    (tmp_path / "a.vmrk").write_text(
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\nCodepage=UTF-8\n"
        "DataFile=a.eeg\n[Marker Infos]\nMk1=Stimulus,S  7,251,1,0\n"
    )
    (path := tmp_path / "a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nCodepage=UTF-8\n"
        "DataFile=a.eeg\nMarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        "NumberOfChannels=3\nSamplingInterval=10000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        "[Channel Infos]\nCh1=Up,,0.5\nCh2=Down,,1,mV\nCh3=Skin,,1,uS\n"
    )
    eog = read_eog(path, "Up-Down")
    assert eog.vertical == pytest.approx(UP - DOWN, abs=0.01)
    assert eog.messages.rows() == [(2.5, "Stimulus/S  7")]
    with pytest.raises(GazelabError, match="unknown unit 'uS'"):
        read_eog(path, "Skin")
    (tmp_path / "a.eeg").unlink()
    with pytest.raises(GazelabError, match="not beside it"):
        read_eog(path, "Up")


def test_real_files_of_other_kinds(real):
    stored = np.fromfile(real / "test_NO.eeg", "<f4").reshape(-1, 65)
    assert read_eog(real / "test_NO.vhdr", "2").vertical == pytest.approx(stored[:, 1], rel=1e-5)
    with pytest.raises(GazelabError, match="annotations and no channel"):
        read_eog(real / "SC4001EC-Hypnogram.edf", "EOG")
    with pytest.raises(GazelabError, match=r"give the \.vhdr"):
        read_eog(real / "test_NO.eeg", "2")


def test_xdf_with_jitter_and_a_dropout(tmp_path):
    stamps = 50 + TIME + np.random.default_rng(1).normal(0, 0.001, 1000)
    rows = np.delete(np.column_stack([stamps, UP / 1000]), slice(400, 500), axis=0).tolist()
    amplifier = stream(1, "amp", rows, [{"label": "VEOG", "unit": "millivolts"}], "EEG")
    (path := tmp_path / "a.xdf").write_bytes(xdf(amplifier, stream(2, "cues", [(52.0, "go")])))
    eog = read_eog(path, "veog")
    expected = np.where((TIME >= 4) & (TIME < 5), np.nan, UP)
    assert eog.vertical == pytest.approx(expected, abs=0.01, nan_ok=True)
    assert eog.messages.row(0) == (pytest.approx(2, abs=0.005), "go")
    with pytest.raises(GazelabError, match=r"no channel 'heog'.*veog"):
        read_eog(path, "heog")


def rows(form, *columns):
    return "".join(form.format(*row) + "\n" for row in zip(*columns, strict=True))


TABLES = {
    "plain": "time,veog_uV\n" + rows("{},{}", TIME, UP),
    "titled": "VEOG of P01\n\nTime (ms);VEOG [mV]\n"
    + rows("{:.0f};{:.5f}", TIME * 1000, UP / 1000).replace(".", ",").replace("\n", "\r\n"),
    "no time": "other\tvEOG (µV)\n\n" + rows("{}\t{}", DOWN, UP),
    "units row": "time,VEOG\ns,uV\n" + rows("{},{}", TIME, UP),
    "double spaced": "veog_uv\n" + rows("{}\n", UP),
    "epoch": "timestamp,veog_uv\n" + rows("{:.2f},{}", 1.7e9 + TIME, UP),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("encode", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_tables_as_people_save_them(tmp_path, monkeypatch, name, encode):
    monkeypatch.setattr(table, "_PIECE_BYTES", 3000)
    (path := tmp_path / "a.csv").write_bytes(encode(TABLES[name]))
    eog = read_eog(path, "VEOG", rate_hz=100)
    assert eog.vertical == pytest.approx(UP, abs=0.01)
    assert (eog.rate_hz, eog.start_s) == pytest.approx((100, 0))


@pytest.mark.parametrize("columns", [["v"], ["v", "h"], ["v", "kept"]])
@pytest.mark.filterwarnings("ignore:.*read as lost samples")
def test_rows_with_no_value_keep_their_time(tmp_path, monkeypatch, columns):
    monkeypatch.setattr(table, "_PIECE_BYTES", 3000)
    lost = np.where((TIME >= 3) & (TIME < 4), np.nan, UP)
    frame = pl.DataFrame({"v": lost, "h": lost, "kept": DOWN}, nan_to_null=True)
    frame[columns].write_csv(tmp_path / "a.csv")
    eog = read_eog(tmp_path / "a.csv", "v", rate_hz=100)
    assert eog.vertical == pytest.approx(lost, abs=0.01, nan_ok=True)
    assert not eog.in_microvolts


def test_one_empty_cell_is_a_sample_and_one_empty_row_is_not(tmp_path):
    (path := tmp_path / "a.csv").write_text("v,other\n1,0\n,0\n2,0\n,\n3,0\n")
    assert read_eog(path, "v", rate_hz=100).vertical == pytest.approx(
        [1, np.nan, 2, 3], nan_ok=True
    )


def test_an_uneven_clock_and_a_trigger_column(tmp_path):
    time = np.cumsum(np.where(TIME < 5, 0.009, 0.011))
    trigger = np.where((TIME >= 7) & (TIME < 7.05), 12, 0)
    frame = pl.DataFrame({"time": time, "v_uv": 100 * np.sin(time), "trigger": trigger})
    frame.write_parquet(tmp_path / "a.parquet")
    eog = read_eog(tmp_path / "a.parquet", "v")
    even = eog.start_s + np.arange(len(eog.vertical)) / eog.rate_hz
    assert eog.vertical == pytest.approx(100 * np.sin(even), abs=0.1)
    assert eog.messages.rows() == [(time[700], "12")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            TABLES["plain"],
            {"vertical": "heog"},
            "no channel 'heog'. Its channels are: veog_uv, time",
        ),
        (TABLES["no time"], {}, "no column of time"),
        (TABLES["plain"], {"rate_hz": 250}, "by its own clock, not 250"),
        (TABLES["plain"] + "1,2\n" * 3, {}, "runs backwards at sample 1001"),
        (TABLES["plain"] + "90000,2\n", {}, "gaps of 25 hours"),
        (TABLES["plain"] + "10,high\n", {}, "line 1002: 'high'"),
        (TABLES["plain"].replace("_uV", " (counts)"), {}, "unknown unit 'counts'"),
        ("time,a,b\n" + rows("{},{},3", TIME, UP), {"vertical": "a-b"}, "channel 'b' is flat"),
        ("time,veog\n", {}, "no samples"),
        ("", {}, "no channel"),
    ],
    ids=range(10),
)
def test_bad_tables_are_explained(tmp_path, monkeypatch, text, options, message):
    monkeypatch.setattr(table, "_PIECE_BYTES", 3000)
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(GazelabError, match=message):
        read_eog(path, **{"vertical": "veog", **options})


def test_the_missing_library_is_named(tmp_path, monkeypatch):
    path = write_edf(tmp_path / "a.edf")
    monkeypatch.setitem(sys.modules, "edfio", None)
    with pytest.raises(GazelabError, match='pip install "edfio"'):
        read_eog(path, "EOG U-A1")
