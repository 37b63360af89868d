"""The rows of an online experiment with known truth, as gazelab's plugins write them."""

import numpy as np

WINDOW = {"window_width": 1000, "window_height": 700}
IMAGE_BOX = {"left": 200, "right": 800, "top": 150, "bottom": 550}


def gaze(x, y, ms, closed=(0, 0), seed=0):
    rng, points = np.random.default_rng(seed), []
    for t in range(10, ms, 33):
        shut = closed[0] <= t < closed[1]
        seen = (None, None) if shut else np.round(rng.normal((x, y), 6), 1).tolist()
        state = {"state": "closed" if shut else "open", "openness": 0.05 if shut else 1}
        points.append({"x": seen[0], "y": seen[1], "t": t, "distance_cm": 55, **state})
    return points


def validation(error_px, **more):
    raw = [[{"x": x + error_px, "y": 350, "dx": error_px, "dy": 0, "t": 1}] for x in (250, 750)]
    offsets = [{"x": error_px, "y": 0, "r": 1}] * 2
    row = {"raw_gaze": raw, "average_offset": offsets, "percent_in_roi": [100, 50]}
    return {"trial_type": "gazelab-validate", "error_px": error_px, **row, **more}


def timeline(*rows, **shared):
    """Each row lasts `ms`, or two seconds."""
    ends = np.cumsum([row.get("ms", 2000) for row in rows]).tolist()
    return [
        {"time_elapsed": end, "trial_index": index, **WINDOW, **shared}
        | {name: value for name, value in row.items() if name != "ms"}
        for index, (row, end) in enumerate(zip(rows, ends, strict=True))
    ]


def experiment(seed=0, drift=0, learnt=False, **shared):
    """Two pictures, looked at 100 px right of their middle, with a blink. A degree is 40 px."""
    rows = [
        {"trial_type": "gazelab-setup"},
        {"trial_type": "gazelab-card", "px2mm": 4, "view_dist_mm": 572.9},
        {"trial_type": "gazelab-calibrate", "webgazer_data": gaze(1, 1, 2000)},
        validation(200, passed=False),
        {"trial_type": "gazelab-calibrate"},
        validation(60, passed=True),
    ]
    for name in ("a", "b"):
        cross = {"trial_type": "gazelab-fixation", "learnt": learnt, "ms": 1000}
        rows.append(cross | {"webgazer_data": gaze(500 + drift, 350, 1000, seed=seed)})
        rows.append(
            {"trial_type": "image-keyboard-response", "stimulus": f"images/{name}.png"}
            | {"webgazer_data": gaze(600 + drift, 350, 2000, (900, 1070), seed)}
            | {"webgazer_targets": {"#picture": IMAGE_BOX}}
        )
    return timeline(*rows, validation(100, passed=True), **shared)


def turned_away(**shared):
    failed = validation(300, passed=False, excluded=True)
    return timeline({"trial_type": "gazelab-calibrate"}, failed, **shared)
