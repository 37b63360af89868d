import json

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import InputError
from gazelab.formats.annotations.lenses import find_lens
from gazelab.formats.annotations.markers import read_layouts
from gazelab.media.images import read_stimulus
from gazelab.media.lens import Lens
from gazelab.wearable import find_markers, map_gaze, write_layouts, write_markers
from tests.wearable.surfaces.gallery import film, misses, saved, wearer

SCREEN = (800, 600)
CLOSE = wearer(distance=0.85, turn_deg=3, slant_deg=10)


def grey(path):
    return cv2.cvtColor(read_stimulus(path), cv2.COLOR_RGB2GRAY)


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screen")
    border, layout = write_markers(folder / "border.png", screen_px=SCREEN)
    shown = read_stimulus(border)
    truth = film(
        folder, lambda time: shown if time < 0.4 else None, SCREEN, who=CLOSE, seconds=0.6
    )[1]
    return folder, layout, truth


def check(recording, truth):
    miss = misses(recording, truth)
    assert miss[:33].max() < 3
    assert np.isnan(miss[35:]).all()


def test_a_border_maps_gaze_to_the_screens_pixels(screen):
    folder, layout, truth = screen
    check(map_gaze(folder, tags=layout).recording, truth)


def test_a_typed_layout_may_have_a_marker_upside_down_and_one_misplaced(screen, tmp_path):
    folder, layout, truth = screen
    table = pl.read_csv(layout)
    lines = [
        f"{r['id']};{r['x0'] + 150 * (r['id'] == 1)};{r['y0']};48;800;600" for r in table.to_dicts()
    ]
    (typed := tmp_path / "typed.csv").write_text(
        "Tag ID;X;Y;Size;Width;Height\n" + "\n".join(lines)
    )
    check(map_gaze(folder, tags=typed).recording, truth)
    turned = {f"{axis}{n}": f"{axis}{(n + 2) % 4}" for n in range(4) for axis in "xy"}
    table.rename(turned).write_csv(typed)
    check(map_gaze(folder, tags=typed).recording, truth)


def test_four_corners_in_one_frame_give_a_layout_that_can_be_kept(screen, tmp_path):
    folder, _, truth = screen
    corners = CLOSE.sees(
        np.full(4, 2 / 15), np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * SCREEN, np.array(SCREEN)
    )
    mapped = map_gaze(folder, corners=corners, frame=2, size=SCREEN)
    check(mapped.recording, truth)
    write_layouts(mapped.layouts, tmp_path / "kept.csv")
    check(map_gaze(folder, tags=tmp_path / "kept.csv").recording, truth)
    with pytest.raises(InputError, match="in this order"):
        map_gaze(folder, corners=corners[::-1])
    with pytest.raises(InputError, match="frame 8 shows 0"):
        map_gaze(folder, corners=corners, frame=8)


def test_the_wrong_ids_are_refused_with_those_that_are_seen(screen, tmp_path):
    other = write_markers(tmp_path / "other.png", screen_px=SCREEN, first_id=20)[1]
    with pytest.raises(InputError, match=r"never found.*seen are: tag36h11 0, tag36h11 1"):
        map_gaze(screen[0], tags=other)


def test_a_border_around_a_picture_has_its_layout_in_the_pictures_pixels(tmp_path):
    picture = np.full((300, 200, 3), 128, np.uint8)
    picture[200:206, 50:56] = 255, 0, 0
    border, table = write_markers(
        tmp_path / "b.png",
        screen_px=(1280, 720),
        picture=saved(picture, tmp_path / "p.png"),
        family="DICT_4X4_50",
    )
    (layout,), found = read_layouts(table), find_markers(grey(border), ["aruco4x4"])
    assert found.keys() == layout.markers.keys()
    ends = (np.concatenate([own[marker] for marker in found]) for own in (found, layout.markers))
    red = np.argwhere((read_stimulus(border) > [200, -1, -1]).all(2) & (grey(border) < 100))
    dot = cv2.perspectiveTransform(
        red.mean(axis=0)[None, None, ::-1] + 0.5, cv2.findHomography(*ends)[0]
    )
    assert dot.ravel() == pytest.approx([53, 203], abs=0.5)


def test_a_sheet_has_its_markers_at_the_size_that_was_asked(tmp_path):
    (sheet,) = write_markers(tmp_path / "sheet.png", first_id=5, size_mm=60)
    found = find_markers(grey(sheet)[::4, ::4].copy())
    assert sorted(number for _, number in found) == [*range(5, 11)]
    assert np.ptp(found["tag36h11", 5], axis=0) * 4 / 12 == pytest.approx([60, 60], abs=0.6)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("id,x,y,size\n1,0,0,50\n1,90,0,50", "line 3.*twice"),
        ("id,x,y,size\n1.5,0,0,50", "line 2.*whole number"),
        ("id,x,y,size\n1,0,,50", "line 2.*Fill it in"),
        ("id,x,y,size,family\n1,0,0,50,qr", "line 2.*tag36h11"),
        ("id,x,y\n1,0,0", "no column 'size'"),
        ("id,x,y,size\n1,0,0,0.1", "pixels or millimetres"),
        ("id,x,y,size\n", "no surface"),
    ],
)
def test_a_faulty_layout_is_refused(tmp_path, text, complaint):
    (path := tmp_path / "layout.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_layouts(path)


def test_a_surface_is_one_however_its_name_is_typed(tmp_path):
    (path := tmp_path / "l.csv").write_text("surface,id,x,y,size\nDesk,1,0,0,9\ndesk.,2,50,0,9")
    assert [(one.name, len(one.markers)) for one in read_layouts(path)] == [("Desk", 2)]


@given(st.floats(-0.9, 0.9), st.floats(-0.6, 0.6), st.booleans())
def test_a_lens_bends_as_opencvs_does_and_back(x, y, fisheye):
    terms = (
        (-0.1, 0.02, -0.01, 0.002) if fisheye else (-0.13, 0.11, 2e-3, -1e-3, 0, 0.17, 0.05, 0.03)
    )
    lens = Lens((1600, 1200), (890, 880), (817, 613), terms, fisheye)
    matrix, ray = np.array([[890.0, 0, 817], [0, 880, 613], [0, 0, 1]]), np.array([[[x, y, 1.0]]])
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    expected = project(ray, np.zeros(3), np.zeros(3), matrix, np.array(terms))[0].ravel()
    straight = (matrix @ ray.ravel())[:2]
    assert lens.distort(straight) == pytest.approx(expected, abs=1e-6)
    assert lens.undistort(expected) == pytest.approx(straight, abs=0.01)


def test_each_makers_lens_is_found(shared_data, tmp_path):
    neon = find_lens([shared_data / "wearable/neon"], (800, 600))
    assert (neon.focal[0], neon.distortion[0]) == pytest.approx((889.71 / 2, -0.1311), abs=0.01)
    assert find_lens([shared_data / "wearable/pupil_calibration"], (1280, 720)).fisheye
    assert find_lens([shared_data / "wearable/pupil_calibration"], (640, 480)) is None
    invisible = find_lens([shared_data / "formats/pupil_invisible"], (544, 540))
    assert invisible.centre[0] == pytest.approx(527.89 / 2, abs=0.01)
    tobii = {"focal-length": [915, 914], "principal-point": [960, 520], "resolution": [1920, 1080]}
    tobii |= {"radial-distortion": [1, 2, 3], "tangential-distortion": [4, 5]}
    (tmp_path / "recording.g3").write_text(
        json.dumps({"scenecamera": {"camera-calibration": tobii}})
    )
    assert find_lens([tmp_path], (1920, 1080)).distortion == (1, 2, 4, 5, 3)


def test_all_eight_small_tags_of_a_magazine_are_found(shared_data):
    folder = shared_data / "wearable/surfaces/magazine_tags"
    for (file,), tags in pl.read_csv(folder / "tags.csv").group_by("file"):
        found = find_markers(grey(folder / file))
        assert len(found) == 4
        for _, number, *corners in tags.rows():
            assert found["tag36h11", number][[1, 0, 3, 2]].ravel() == pytest.approx(
                corners, abs=2.5
            )


@pytest.mark.slow
def test_pupil_players_export_is_reproduced(shared_data):
    folder = shared_data / "wearable/surfaces/pupil_player_tags"
    mapped = map_gaze(folder, tags=folder / "surface_definitions_v01").recording
    ours = mapped.samples.with_columns(pl.col("time") + mapped.metadata["clock"]["origin"])
    export = pl.read_csv(folder / "exports/000/surfaces/gaze_positions_on_surface_Surface 1.csv")
    export = export.filter("on_surf", pl.col("confidence") >= 0.6).sort("gaze_timestamp")
    both = export.join_asof(ours, left_on="gaze_timestamp", right_on="time", strategy="nearest")
    assert (
        np.hypot(both["x"] - both["x_norm"], 1 - both["y"] - both["y_norm"]).to_numpy().max()
        < 0.001
    )
