"""How fast gaze moves at each sample, in degrees a second. NaN where the window is not whole."""

import numpy as np

from builders.core.screen import Floats, angle_between
from builders.gaze.detection.presets import Steps
from builders.gaze.detection.trace import Trace

WINDOWS_MS = (8, 12, 16, 20, 26, 32, 40, 50, 60)


def measure(trace: Trace, steps: Steps) -> tuple[Floats, float]:
    """Speeds, and the threshold under which gaze is still."""
    derivative = _between_ends if steps.derivative == "ends" else _slope
    windows = [steps.window_ms] if steps.window_ms else WINDOWS_MS
    for reach in sorted({max(1, int(ms / trace.period / 2 + 0.25)) for ms in windows}):
        speed = np.full(trace.time_ms.size, np.nan)
        if speed.size > 2 * reach:
            speed[reach:-reach] = derivative(trace, reach)
        known = speed[~np.isnan(speed)]
        noise = float(np.median(known)) if known.size else 0
        if noise <= steps.noise_deg_s:
            break
    return speed, steps.threshold_deg_s or max(steps.noise_multiple * noise, 10)


def _between_ends(trace: Trace, reach: int) -> Floats:
    """Olsen's: the angle between a window's ends, as seen at its middle, over the time between."""
    start, end = (
        trace.sight_lines(trace.x[rows], trace.y[rows], slice(reach, -reach))
        for rows in (slice(-2 * reach), slice(2 * reach, None))
    )
    seconds = (trace.time_ms[2 * reach :] - trace.time_ms[: -2 * reach]) / 1000
    is_whole = ~np.isnan(np.convolve(trace.x, np.ones(2 * reach + 1), "valid"))
    return np.where(is_whole, angle_between(start, end) / seconds, np.nan)


def _slope(trace: Trace, reach: int) -> Floats:
    """The Savitzky-Golay derivative of order 2, which mid-window is the least-squares slope."""
    offsets = np.arange(-reach, reach + 1.0)
    weights = offsets / (offsets**2).sum() / trace.period * 1000
    across, down = trace.screen.pixel_mm
    dx = np.correlate(trace.x, weights * across)
    dy = np.correlate(trace.y, weights * down)
    middle = slice(reach, -reach)
    x, y, z = trace.sight_lines(trace.x[middle], trace.y[middle], middle)
    turn = np.sqrt(z * z * (dx * dx + dy * dy) + (x * dy - y * dx) ** 2)
    speed: Floats = np.degrees(turn / (x * x + y * y + z * z))
    return speed
