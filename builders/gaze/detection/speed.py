"""How fast gaze moves at each sample, in degrees a second. NaN where the window is not whole."""

import numpy as np

from builders.core.screen import Floats, angle_between
from builders.gaze.detection.trace import Trace


def speed_between_ends(trace: Trace, window_ms: float) -> Floats:
    """Olsen's: the angle between a window's ends, as seen at its middle, over the time between."""
    span = _intervals(window_ms, trace.period)
    speed = np.full(trace.x.size, np.nan)
    if speed.size <= span:
        return speed
    middle = slice(span - span // 2, speed.size - span // 2)
    start, end = (
        trace.sight_lines(trace.x[rows], trace.y[rows], middle)
        for rows in (slice(-span), slice(span, None))
    )
    seconds = (trace.time_ms[span:] - trace.time_ms[:-span]) / 1000
    lost_so_far = np.concatenate([[0], np.cumsum(np.isnan(trace.x))])
    is_whole = lost_so_far[span + 1 :] == lost_so_far[: -span - 1]
    speed[middle] = np.where(is_whole, angle_between(start, end) / seconds, np.nan)
    return speed


def speed_of_slope(trace: Trace, window_ms: float) -> Floats:
    """The Savitzky-Golay derivative of order 2, which mid-window is the least-squares slope."""
    reach = slope_reach(window_ms, trace.period)
    speed = np.full(trace.x.size, np.nan)
    if speed.size <= 2 * reach:
        return speed
    offsets = np.arange(-reach, reach + 1.0)
    weights = offsets / (offsets**2).sum() / trace.period * 1000
    across, down = trace.screen.pixel_mm
    dx = np.correlate(trace.x, weights * across)
    dy = np.correlate(trace.y, weights * down)
    middle = slice(reach, -reach)
    x, y, z = trace.sight_lines(trace.x[middle], trace.y[middle], middle)
    turn = np.sqrt(z * z * (dx * dx + dy * dy) + (x * dy - y * dx) ** 2)
    speed[middle] = np.degrees(turn / (x * x + y * y + z * z))
    return speed


def slope_reach(window_ms: float, period: float) -> int:
    """How many samples the window has on each side of its middle."""
    return _intervals(window_ms / 2, period)


def _intervals(ms: float, period: float) -> int:
    """Rounded down, but not for a tracker that runs a little slower than it says."""
    return max(1, int(ms / period + 0.25))
