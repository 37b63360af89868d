"""Running TFLite models, whole or in parts."""

import copy
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

import flatbuffers
import numpy as np
from numpy.typing import NDArray

from gazelab.core.errors import MissingExtraError

Tensor = NDArray[np.float32]


def litert(module: str = "interpreter") -> ModuleType:
    """A module of the runtime, which gazelab is installed without where it has no wheel."""
    try:
        return import_module(f"ai_edge_litert.{module}")
    except ImportError as error:
        raise MissingExtraError(
            "The face and body models cannot run on this computer: they need LiteRT (the package "
            "ai-edge-litert), which is not made for Intel Macs. Track faces on another computer, "
            "and analyse the recordings here. Scenes can be described with poses turned off."
        ) from error


class Network:
    """A model on one CPU thread, which is the cheapest way to run one this small."""

    def __init__(self, content: bytes) -> None:
        self._interpreter = litert().Interpreter(model_content=content, num_threads=1)
        self._interpreter.allocate_tensors()
        self._inputs = [tensor["index"] for tensor in self._interpreter.get_input_details()]
        self._outputs = [tensor["index"] for tensor in self._interpreter.get_output_details()]

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """Inputs and outputs have no batch axis."""
        for index, value in zip(self._inputs, inputs, strict=True):
            self._interpreter.set_tensor(index, value[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


class Graph:
    """A model's operators, from which parts can be cut that avoid those LiteRT lacks."""

    def __init__(self, content: bytes) -> None:
        self._model = litert("schema_py_generated").ModelT.InitFromPackedBuf(content, 0)
        self._graph = self._model.subgraphs[0]
        self._index = {tensor.name.decode(): i for i, tensor in enumerate(self._graph.tensors)}

    def part(self, inputs: Sequence[str], outputs: Sequence[str]) -> Network:
        """The operators that lead from the named input tensors to the named outputs."""
        return Network(self.file_of_part(inputs, outputs))

    def file_of_part(self, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
        """The same as a model's file, with only the weights that it uses."""
        graph = copy.copy(self._graph)
        graph.inputs = [self._index[name] for name in inputs]
        graph.outputs = [self._index[name] for name in outputs]
        graph.operators = []
        needed = set(graph.outputs)
        for operator in reversed(self._graph.operators):
            if needed.difference(graph.inputs).intersection(operator.outputs):
                graph.operators.insert(0, operator)
                needed.update(operator.inputs)
        model = copy.copy(self._model)
        model.subgraphs = [graph]
        used = {graph.tensors[index].buffer for index in needed}
        empty = litert("schema_py_generated").BufferT()
        model.buffers = [each if i in used else empty for i, each in enumerate(model.buffers)]
        model.metadata = model.metadataBuffer = None
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
