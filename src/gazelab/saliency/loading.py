"""A model by its name or from its file."""

from importlib import import_module
from pathlib import Path

from gazelab.core.archive import MANIFEST
from gazelab.core.errors import InputError, MissingExtraError
from gazelab.core.extras import require
from gazelab.saliency.centre_bias import CentreBias
from gazelab.saliency.model import FORMAT, SaliencyModel

DEFAULT = "dinov2"
SHIPPED = {name: Path(__file__).with_name(f"{name}_model.zip") for name in (DEFAULT, "hmax")}

# Imported on demand, since one needs PyTorch. A file chooses among these and names no code.
_KINDS = {
    "centre": ("centre_bias", "CentreBias"),
    "dinov2": ("deep.model", "DeepSaliency"),
    "hmax": ("hmax.network", "HmaxSaliency"),
    "hmax-paper": ("hmax.paper_model", "PaperModel"),
}


def load_model(model: str | Path | SaliencyModel = DEFAULT) -> SaliencyModel:
    """Open a saliency model.

    `dinov2`, `hmax`, `centre`, or a file that `save` or `gazelab saliency fit` wrote.
    """
    if isinstance(model, SaliencyModel):
        return model
    name = model.strip().lower() if isinstance(model, str) else ""
    if name in ("centre", "center"):
        return CentreBias.usual()
    path = SHIPPED.get(name, Path(model))
    if not path.exists():
        raise InputError(
            f"There is no model '{model}'. Give {', '.join(SHIPPED)}, centre, "
            "or a file that 'gazelab saliency fit' wrote."
        )
    with FORMAT.open(path) as (manifest, archive):
        if manifest["kind"] not in _KINDS:
            raise InputError(
                f"{path} holds a model of the unknown kind '{manifest['kind']}'. Upgrade gazelab."
            )
        if manifest["kind"] == DEFAULT:
            _require_deep()
        module, class_name = _KINDS[manifest["kind"]]
        kind: type[SaliencyModel] = getattr(import_module(f"{__package__}.{module}"), class_name)
        members = {name: archive.read(name) for name in archive.namelist() if name != MANIFEST}
        loaded = kind.from_stored(manifest["settings"], members)
        loaded.trained_on = frozenset(manifest["trained_on"])
        return loaded


def _require_deep() -> None:
    try:
        require("The DINOv2 saliency model", "torch", "safetensors", "huggingface_hub")
    except MissingExtraError as error:
        raise MissingExtraError(f"{error}\nOr give --model hmax, which needs no extra.") from error
