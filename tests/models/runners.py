from gazelab.models.onnx_session import open_session


def float_runners(graph):
    """ONNX Runtime, and then what runs the same graph on a GPU."""
    from gazelab.models.pytorch import GraphRunner, best_device

    yield lambda inputs: open_session(graph).run(None, inputs)
    yield GraphRunner(graph, best_device())
