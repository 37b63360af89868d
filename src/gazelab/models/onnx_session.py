"""Running ONNX models."""

import onnxruntime


def open_session(content: bytes, threads: int = 1, **sizes: int) -> onnxruntime.InferenceSession:
    """A model on the CPU, by default on one thread: more only cost CPU on a small network.

    `sizes` fix named axes, so that the graph's arithmetic on shapes is done once.
    """
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # Failures are raised, so they need not be logged too.
    for axis, size in sizes.items():
        options.add_free_dimension_override_by_name(axis, size)
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
