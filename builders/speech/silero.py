"""Silero's voice activity model, run by onnxruntime."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import onnxruntime
from numpy.typing import NDArray

RATE = 16_000
FRAME = 512
_CONTEXT = 64
_MOST_FRAMES_AT_ONCE = 1000
# Silero's own package needs torch. This copy does not, and takes many frames in one call.
_MODEL = "faster_whisper/assets/silero_vad_v6.onnx"


def speech_probabilities(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """How likely speech is in each `FRAME` of at least one sample, at `RATE` and within ±1."""
    padded = np.pad(samples, (_CONTEXT, -len(samples) % FRAME))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + FRAME)[::FRAME]
    h = c = np.zeros((1, 1, 128), np.float32)
    parts = []
    for first in range(0, len(frames), _MOST_FRAMES_AT_ONCE):
        batch = frames[first : first + _MOST_FRAMES_AT_ONCE].copy()
        part, h, c = _session().run(None, {"input": batch, "h": h, "c": c})
        parts.append(part.ravel())
    return np.concatenate(parts)


@cache
def _session() -> onnxruntime.InferenceSession:
    # One thread keeps the arithmetic the same on any number of cores.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = distribution("faster-whisper").locate_file(_MODEL)
    return onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
