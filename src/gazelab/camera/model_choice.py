"""From what `--model` says, or a calibration remembers, to a gaze network."""

from pathlib import Path

from gazelab.camera.calibration import Calibration
from gazelab.camera.gaze_model import GazeModel
from gazelab.core.errors import CalibrationError, ModelError
from gazelab.models.catalog import INTEL_CATALOG, INTEL_WEIGHTS

ModelChoice = str | Path | GazeModel

INTEL = "intel"


def load_model(model: ModelChoice) -> GazeModel:
    """Open a gaze network.

    `intel`, a folder that holds Intel's two files, or the .onnx file of an exported network.
    """
    if isinstance(model, GazeModel):
        return model
    # Imported late, so that tracking without a model does not load onnxruntime.
    from gazelab.camera.exported_network import ExportedNetwork
    from gazelab.camera.intel_gaze import IntelGaze

    if isinstance(model, str) and model.lower() in (INTEL, INTEL_WEIGHTS.name):
        return IntelGaze.load()
    path, intel_files = Path(model), [each.file_name for each in INTEL_CATALOG]
    if path.name in intel_files:
        return IntelGaze.load(path.parent)
    if any((path / name).is_file() for name in intel_files):
        return IntelGaze.load(path)
    if not path.is_file():
        raise ModelError(
            f"{'No model is in' if path.is_dir() else 'There is no model'} {path}. Give 'intel', "
            "a folder with Intel's two files, or the .onnx file from 'gazelab itracker export'."
        )
    return ExportedNetwork(path)


def model_for(calibration: Calibration, model: ModelChoice | None = None) -> GazeModel | None:
    """The model that the calibration was made with: the one given, or the one that it names."""
    needed = calibration.model
    if needed is None:
        if model is None:
            return None
        raise CalibrationError(
            "The calibration was made without a model. Leave --model out, or calibrate again "
            "with it."
        )
    if model is None and needed.sha256 == INTEL_WEIGHTS.sha256:
        held = all(Path(needed.source, each.file_name).is_file() for each in INTEL_CATALOG)
        model = needed.source if held else INTEL
    elif model is None and not Path(needed.source).is_file():
        raise ModelError(
            f"The calibration was made with the model {needed.source}, which is not there. Put "
            f"{needed.name} beside the calibration, or give its place with --model."
        )
    loaded = load_model(needed.source if model is None else model)
    if loaded.sha256 != needed.sha256:
        raise CalibrationError(
            f"The calibration was made with the model {needed.name} (SHA-256 "
            f"{needed.sha256[:12]}), and {loaded.reference.source} is another "
            f"({loaded.sha256[:12]}). Give that very model with --model, or calibrate again."
        )
    return loaded
