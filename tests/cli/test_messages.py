import pytest

from gazelab.cli.messages import with_flags

FLAGS = ["--screen", "--columns", "--overwrite", "--window", "--time-unit"]


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Give `screen_px=(1920, 1080)`.", "Give --screen 1920x1080."),
        ("as in `columns={'time': 'T', 'x': 'GX'}`", "as in --columns time=T,x=GX"),
        ("Set `overwrite=True`, or `time_unit='ms'`", "Set --overwrite, or --time-unit ms"),
        ("a longer `window_s`", "a longer --window"),
        ("its `t` is null", "its `t` is null"),
    ],
)
def test_arguments_become_the_commands_flags(python, shell):
    assert with_flags(python, FLAGS) == shell
