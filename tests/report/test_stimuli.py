import PIL.Image
import polars as pl

from gazelab import Recording
from gazelab.report.plots.scene import load_stimulus


def test_a_16_bit_stimulus_keeps_its_grey(tmp_path):
    PIL.Image.new("I;16", (4, 2), 100 * 257).save(tmp_path / "a.png")
    recording = Recording(pl.DataFrame({"time": [0.0], "x": [1.0], "y": [1.0]}))
    assert (load_stimulus(tmp_path / "a.png", recording).image == 100).all()
