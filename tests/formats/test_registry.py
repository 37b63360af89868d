"""Every real file against the counts in its SOURCE.md, and files of no known format."""

import gzip
import shutil

import pytest

from gazelab import GazelabError
from gazelab.formats import source, summarise

L, R, B = ["left"], ["right"], ["left", "right"]
G3 = "../wearable/tobii_g3"
# Samples, their span in seconds, eyes, then fixations, saccades, blinks and messages.
COUNTS = {
    "eyelink/mono250.asc.gz": (914, 10.168, L, 9, 5, 0, 149),
    "eyelink/mono2000.asc.gz": (8976, 10.3255, R, 13, 9, 0, 150),
    "eyelink/bino500.asc.gz": (1745, 10.372, B, 19, 11, 0, 197),
    "eyelink/bino1000.asc.gz": (3467, 9.081, B, 24, 16, 0, 196),
    "eyelink/monoRemote250.asc.gz": (5129, 25.004, L, 4, 0, 0, 119),
    "eyelink/binoRemote250.asc.gz": (5125, 25.148, B, 8, 0, 0, 166),
    "eyelink/monoRemote500.asc.gz": (41582, 89.122, L, 300, 296, 3, 126),
    "eyelink/eyelink_binocular_example.asc": (368, 0.367, B, 4, 2, 2, 109),
    "eyelink/eyelink_monocular_no_dummy_example.asc": (297, 8.09, L, 2, 2, 2, 57),
    "eyelink/eyelink_data_example.asc": (10294, 10.293, B, 76, 76, 3, 8),
    "eyelink/eyelink_data_example.edf": (10294, 10.293, B, 76, 76, 3, 8),
    "eyelink/test_eyelink_HREF.asc": (1001, 1.0, R, 4, 4, 0, 69),
    "smi/etg_begaze36_events.txt": (0, None, [], 704, 593, 201, 0),
    "smi/etg_begaze_raw_trial1.csv": (11111, 184.3763, R, 334, 283, 8, 0),
    "smi/SMI_Sample_67_Events.txt": (0, None, B, 10543, 10479, 409, 416),
    "smi/smi_data_example_recording1_Samples.txt": (56116, 1365.167195, L, 0, 0, 0, 76),
    "tobii/glasses2/livedata.json.gz": (965, 19.788549, B, 0, 0, 0, 9),
    "tobii/studio_P62-Fixation-Data.tsv": (0, None, [], 1482, 0, 0, 0),
    "gazepoint/User 1_all_gaze.csv": (1165, 19.12369, B, 48, 0, 2, 0),
    "gazepoint/User 1_fixations.csv": (0, None, [], 48, 0, 0, 0),
    "pupil_core/export": (2054, 6.932112, [], 36, 0, 3, 0),
    "pupil_core/export/fixations.csv": (0, None, [], 36, 0, 0, 0),
    "pupil_core/export/blinks.csv": (0, None, [], 0, 0, 3, 0),
    "pupil_core/native": (5125, 20.931051, B, 0, 0, 0, 0),
    "pupil_invisible": (3385, 16.943928, [], 17, 0, 2, 2),
    "pupil_invisible/fixations.csv": (0, None, [], 17, 0, 0, 0),
    "pupil_neon/demo_recording": (1788, 8.963258, B, 23, 22, 2, 2),
    "webgazer/jspsych_group-d.json": (8869, None, [], 0, 0, 0, 0),
    "webgazer/sub01_antisacadas.csv": (6480, None, [], 0, 0, 0, 0),
    "bids/eeg_ds007338": (51, 5.0, L, 3, 2, 1, 0),
    "bids/binocular": (0, None, B, 0, 0, 0, 0),
    f"{G3}/33d63c40-27fb-4cbe-b181-7b64dfc824fe.tsv": (254, None, B, 0, 0, 0, 0),
    f"{G3}/9da40fd4-73e7-4f46-a964-33afff2c06cc.tsv": (295, None, B, 0, 0, 0, 0),
    f"{G3}/bdd04afa-79dc-4f37-9d25-40f5802fc9d5.tsv": (331, None, B, 0, 0, 0, 0),
    **{
        f"../eyes/openness/P1_{name}.tsv.gz": (7200 + (name == "slow_blinks"), None, B, 0, 0, 0, 0)
        for name in ("long_blinks", "partial_blinks", "slow_blinks", "squints", "very_long_blinks")
    },
}
LOST = {
    "eyelink/monoRemote500.asc.gz": ("left_x", 51),
    "eyelink/eyelink_binocular_example.asc": ("left_x", 97),
    "eyelink/eyelink_monocular_no_dummy_example.asc": ("left_x", 69),
    "eyelink/eyelink_data_example.asc": ("left_x", 313),
    "smi/smi_data_example_recording1_Samples.txt": ("x", 17460),
    "smi/etg_begaze_raw_trial1.csv": ("x", 1554),
    "tobii/glasses2/livedata.json.gz": ("x", 5),
    "gazepoint/User 1_all_gaze.csv": ("x", 30),
    "pupil_core/export": ("x", 441),
}


@pytest.mark.parametrize("name", COUNTS)
def test_real_file_matches_its_counts(name, shared_data, read):
    samples, span, eyes, *events, messages = COUNTS[name]
    recording = read(shared_data / "formats" / name)
    facts = summarise(recording)
    kinds = zip(("fixation", "saccade", "blink"), events, strict=True)
    assert facts["vendor_events"] == {kind: count for kind, count in kinds if count}
    assert (facts["n_samples"], facts["eyes"], facts["n_messages"]) == (samples, eyes, messages)
    assert recording.samples["time"].is_sorted()
    if span:
        assert facts["duration_s"] == pytest.approx(span, abs=1e-6)
    if name in LOST:
        assert recording.samples[LOST[name][0]].null_count() == LOST[name][1]


@pytest.mark.parametrize(
    "name",
    [
        "eyelink/eyelink_data_example.edf",
        "smi/etg_begaze36_events.txt",
        "gazepoint/User 1_all_gaze.csv",
        "webgazer/jspsych_group-d.json",
        "tobii/studio_P62-Fixation-Data.tsv",
    ],
)
def test_content_tells_the_format_even_when_gzipped(
    name, shared_data, read, read_text, assert_same
):
    path = shared_data / "formats" / name
    assert_same(read_text(gzip.compress(path.read_bytes(), 1)), read(path))


@pytest.mark.parametrize(
    "name",
    [
        "eyelink/eyelink_binocular_example.asc",
        "smi/smi_data_example_recording1_Samples.txt",
        "smi/etg_begaze_raw_trial1.csv",
        "gazepoint/User 1_all_gaze.csv",
        "pupil_core/export/gaze_positions.csv",
        "pupil_invisible/gaze.csv",
        f"{G3}/33d63c40-27fb-4cbe-b181-7b64dfc824fe.tsv",
    ],
)
def test_a_cut_file_gives_its_whole_rows_and_says_where(name, shared_data, read_text, notes):
    content = (shared_data / "formats" / name).read_bytes()
    end = content.index(b"\n", 20_000) + 1
    cut = read_text(content[: end + 17])
    assert cut.samples.equals(read_text(content[:end]).samples)
    line = content[:end].count(b"\n") + 1
    assert f"cut short in line {line}." in notes(cut)


def test_a_cut_gzip_gives_its_whole_rows(shared_data, read, read_text, notes):
    path = shared_data / "formats/eyelink/monoRemote500.asc.gz"
    cut = read_text(path.read_bytes()[:100_000])
    assert len(cut.samples) > 10_000
    assert cut.samples.equals(read(path).samples.head(len(cut.samples)))
    assert "cut short" in notes(cut)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"Dear reader,\nthis is a letter.\n", "no format that gazelab knows"),
        (b"a,b,c\n1,2,3\n", r"columns \(a, b, c\) are which, as in `columns"),
        (bytes(range(256)) * 50, "no format that gazelab knows"),
        (b"0       patient", "not an EyeLink EDF"),
        (b"PAR1 and nothing more", "is damaged"),
        (b"\x1f\x8b and nothing more", "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_named_as_such(content, message, read_text):
    with pytest.raises(GazelabError, match=message):
        read_text(content)


def test_missing_files_and_mixed_folders_are_refused(tmp_path, read):
    with pytest.raises(GazelabError, match="Check the name"):
        read(tmp_path / "absent.asc")
    with pytest.raises(GazelabError, match="not the folder of one recording"):
        read(tmp_path)


def test_a_folder_of_several_recordings_needs_a_choice(shared_data, tmp_path, read):
    for user in (1, 2):
        shutil.copy(
            shared_data / "formats/gazepoint/User 1_all_gaze.csv",
            tmp_path / f"User {user}_all_gaze.csv",
        )
    with pytest.raises(GazelabError, match=r"2 recordings.*`select"):
        read(tmp_path)
    assert len(read(tmp_path, select="user 2").samples) == 1165


def test_unpacking_stops_at_the_limit(tmp_path):
    (path := tmp_path / "large.gz").write_bytes(gzip.compress(bytes(2**22)))
    with pytest.raises(GazelabError, match="limit of 1 MB"):
        source.Source(path).content(limit=2**20)
