"""A file in the layout of `gazelab itracker export`, whose answers are known."""

import json

from onnx import helper, parser

# The steady gaze moves `step` further right and up with each frame that it remembers.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
toy (uint8[N, 80, 80, 3] face, uint8[N, 80, 80, 3] left_eye, uint8[N, 80, 80, 3] right_eye,
     float[N, 25, 25] grid, float[N, 9] motion, float[N, 2] state)
=> (float[1, 2] gaze, float[1, 3] features, float[1] closed, float[N, 2] steady_gaze,
    float[N, 2] next_state)
{{
    gaze = Constant<value = float[1, 2] {{{x:f}, {y:f}}}>()
    closed = Constant<value = float[1] {{{closed:f}}}>()
    step = Constant<value = float[1] {{{step:f}}}>()
    eye = Cast<to = 1>(left_eye)
    features = ReduceMean<axes = [1, 2], keepdims = 0>(eye)
    steady_gaze = Add(gaze, state)
    next_state = Add(state, step)
}}
"""


def write_toy(path, x=5, y=-8, closed=0, step=0, **details):
    model = parser.parse_model(_GRAPH.format(x=x, y=y, closed=closed, step=step))
    usual = {"format": "gazelab gaze network", "format_version": 1, "crops": "tight-80-1"}
    usual |= {"unit": "cm", "screen_px": None, "mirrored": False}
    helper.set_model_props(model, {"gazelab": json.dumps(usual | details)})
    path.write_bytes(model.SerializeToString())
    return path
