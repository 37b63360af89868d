import pytest

import gazelab


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,openness\n0,8.5\n0.02,\n0.04,0.5\n", {}),
        ("Lid sensor 3\n\nTime (ms);Eyelid Aperture (mm)\n0;8,5\n20;\n40;0,5\n", {}),
        ("time,left openness,right openness\n0,8,9\n0.02,,\n0.04,,0.5\n", {}),
        ("T,gap\n0,8.5\n0.02,\n0.04,0.5\n", {"columns": {"time": "T", "openness": "gap"}}),
    ],
)
def test_lid_opening_without_gaze_is_a_recording(tmp_path, text, options):
    (tmp_path / "lids.csv").write_text(text)
    samples = gazelab.read(tmp_path / "lids.csv", **options).samples
    assert samples["time"].to_list() == pytest.approx([0, 0.02, 0.04])
    assert samples["openness"].to_list() == [8.5, None, 0.5]
    assert samples["x"].count() == 0
