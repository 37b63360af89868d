"""Loading PyTorch models, and where they run. Needs the extra `deep`."""

from collections.abc import Callable
from functools import partial
from logging import ERROR
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def _attention(*parts: Tensor, num_heads: int) -> Tensor:
    query, key, value = (
        each.view(*each.shape[:2], num_heads, -1).transpose(1, 2) for each in parts
    )
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": lambda maps, weight, bias, strides, pads: torch.conv2d(
        maps, weight, bias, strides, pads[:2]
    ),
    "Gelu": functional.gelu,
    "LayerNormalization": lambda rows, gain, shift=None, *, epsilon: functional.layer_norm(
        rows, rows.shape[-1:], gain, shift, epsilon
    ),
    "MatMul": torch.matmul,
    "MaxPool": lambda maps, kernel_shape, strides, pads: functional.max_pool2d(
        maps, kernel_shape, strides, pads[:2]
    ),
    "MultiHeadAttention": _attention,
    "Relu": torch.relu,
    "Reshape": lambda values, shape: values.reshape(
        [length or values.shape[axis] for axis, length in enumerate(shape)]
    ),
    "Sigmoid": torch.sigmoid,
    "Transpose": lambda values, perm: values.permute(perm),
}


class GraphRunner:
    """Runs a float32 graph from `onnx_graph` on a device, so that no network is written twice."""

    def __init__(self, content: bytes, device: torch.device) -> None:
        import onnx  # Slow to import, and training does not need it.

        graph, self._device = onnx.load_from_string(content).graph, device
        arrays = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        self._constants = {
            name: torch.tensor(values, device=device)
            if values.dtype.kind == "f"
            else values.tolist()
            for name, values in arrays.items()
        }
        self._outputs = [each.name for each in graph.output]
        self._steps = [
            (
                partial(
                    _OPERATORS[node.op_type],
                    **{each.name: onnx.helper.get_attribute_value(each) for each in node.attribute},
                ),
                list(node.input),
                node.output[0],
            )
            for node in graph.node
        ]
        self._last_read = {name: result for _, names, result in self._steps for name in names}

    @torch.inference_mode()
    def __call__(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        given = {name: torch.tensor(each, device=self._device) for name, each in inputs.items()}
        values: dict[str, Any] = self._constants | given
        for operator, names, result in self._steps:
            values[result] = operator(*(values[name] for name in names))
            for name in {*names} - {*self._outputs}:
                if self._last_read[name] == result:
                    del values[name]
        return [values[name].numpy(force=True) for name in self._outputs]


def load_transformer(kind: Any, config: Any, weights: Path) -> Any:
    """Without the library's progress bar, and its list of the heads that are not used."""
    from transformers.utils import logging  # Slow to import.

    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        stored = safetensors.torch.load_file(weights)
        return kind.from_pretrained(None, config=config, state_dict=stored)
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
