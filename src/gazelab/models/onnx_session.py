"""Running ONNX models."""

import onnxruntime


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    """A model on one CPU thread: more only cost CPU on networks this small."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Failures are raised, so they need not be logged too.
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
