"""What a simulated EyeLink logs about itself: preamble, calibration and recording settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from builders.core.screen import Screen
from builders.simulate.gaze import TYPICAL_PX_PER_DEGREE

RATES_HZ = (250, 500, 1000, 2000)

_PREAMBLE = """\
** CONVERTED FROM simulated.edf using edfapi 4.2 on Sat Jan  1 12:00:00 2000
** DATE: Sat Jan  1 12:00:00 2000
** TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED
** VERSION: EYELINK II 1
** SOURCE: EYELINK CL
** EYELINK II CL v5.15 Jan  1 2000
** CAMERA: Eyelink GL Version 1.2 Sensor=AH7
** SERIAL NUMBER: CLG-00000
** RECORDED BY gazepack
** SYNTHETIC: simulated by gazepack; no person was recorded
**
"""

# The 13 calibration targets, as shares of the screen's width and height.
_TARGETS = (
    *((0.5, y) for y in (0.5, 0.085, 0.915)),
    *((x, 0.5) for x in (0.06, 0.94)),
    *((x, y) for y in (0.135, 0.865) for x in (0.113, 0.887)),
    *((x, y) for y in (0.293, 0.707) for x in (0.28, 0.72)),
)


@dataclass(frozen=True)
class Tracker:
    """A tracker's settings. `eyes` holds "LEFT", "RIGHT" or both, in that order."""

    screen: Screen
    rate_hz: int
    eyes: tuple[str, ...]
    samples: bool

    @property
    def period_ms(self) -> float:
        return 1000 / self.rate_hz

    @property
    def fractional(self) -> bool:
        """Whether times have a decimal, as `edf2asc -ftime` gives: half milliseconds need it."""
        return self.rate_hz > 1000

    @cached_property
    def px_per_degree(self) -> float:
        if not self.screen.has_degrees:
            return TYPICAL_PX_PER_DEGREE
        x, y = self.screen.width_px / 2, self.screen.height_px / 2
        return 1 / float(self.screen.degrees_between(x, y, x + 1, y))

    def stamp(self, time_ms: float) -> str:
        return f"{time_ms:.1f}" if self.fractional else f"{time_ms:.0f}"

    def message(self, time_ms: float, text: str) -> str:
        if "\n" in text or "\r" in text:
            raise ValueError(f"An ASC message is one line, but {text!r} is not.")
        return f"MSG\t{self.stamp(time_ms)} {text}"

    def preamble(self, time_ms: int) -> Iterator[str]:
        right, bottom = self.screen.width_px - 1, self.screen.height_px - 1
        yield _PREAMBLE
        yield self.message(time_ms, f"DISPLAY_COORDS 0 0 {right} {bottom}")
        yield self.message(time_ms, "RETRACE_INTERVAL  16.666666667")
        yield f"INPUT\t{self.stamp(time_ms)}\t0"

    def calibration(self, time_ms: int) -> Iterator[str]:
        for eye in self.eyes:
            yield self.message(time_ms, "!CAL ")
            yield f">>>>>>> CALIBRATION (HV13,P-CR) FOR {eye}: <<<<<<<<<"
            yield self.message(time_ms, "!CAL Calibration points:  ")
            for x, y in _TARGETS:
                raw = f"{60 * x - 70:5.1f}, {40 * y - 80:5.1f}"
                head = f"{7600 * (x - 0.5):8.0f}, {5700 * (y - 0.5):6.0f}"
                yield self.message(time_ms, f"!CAL {raw}  {head}   ")
            yield self.message(time_ms, "!CAL eye check box: (L,R,T,B)")
            yield "\t  -75     5   -85     5"
            yield self.message(time_ms, "!CAL href cal range: (L,R,T,B)")
            yield "\t-5000  5000 -3500  3500"
        for eye in self.eyes:
            yield self.message(time_ms, f"!CAL CALIBRATION HV13 {self._letters} {eye:7} GOOD ")

    def validation(
        self, time_ms: int, mean: float, worst: float, rng: np.random.Generator
    ) -> Iterator[str]:
        """A validation whose points have the given mean and worst error, in degrees."""
        if not 0 <= mean <= worst <= mean * len(_TARGETS):
            raise ValueError(f"No validation has a mean error of {mean} and a worst of {worst}.")
        grade = "GOOD" if mean <= 1 and worst <= 1.5 else "FAIR"
        grade = "POOR" if mean > 1.5 or worst > 2 else grade
        for eye in self.eyes:
            result = f"{grade} ERROR {mean:.2f} avg. {worst:.2f} max"
            x, y = self._miss_px(mean / 2, rng)
            offset = f"OFFSET {mean / 2:.2f} deg. {x:.1f},{y:.1f} pix."
            yield self.message(
                time_ms, f"!CAL VALIDATION HV13 {self._letters} {eye:5} {result}  {offset}"
            )
        errors = {eye: _point_errors(mean, worst, rng) for eye in self.eyes}
        for number, target in enumerate(_TARGETS):
            for eye in self.eyes:
                point = f"POINT {number}  LEFT" if eye == "LEFT" else f"4POINT {number} RIGHT"
                miss = self._miss(target, errors[eye][number], rng)
                yield self.message(time_ms, f"VALIDATE {self._letters} {point}  {miss}")

    def drift_check(self, time_ms: int, rng: np.random.Generator) -> Iterator[str]:
        for eye in self.eyes:
            miss = self._miss(_TARGETS[0], rng.uniform(0.05, 0.5), rng)
            yield self.message(time_ms, f"DRIFTCORRECT {self._letters} {eye:5} {miss}")

    def start(self, time_ms: int) -> Iterator[str]:
        mode = f"CR {self.rate_hz} 2 1 {self._letters}"
        right, bottom = self.screen.width_px - 1, self.screen.height_px - 1
        for text in (
            f"RECCFG {mode}",
            f"ELCLCFG {'MTABLER' if len(self.eyes) == 1 else 'BTABLER'}",
            f"GAZE_COORDS 0.00 0.00 {right:.2f} {bottom:.2f}",
            "THRESHOLDS " + "  ".join(f"{letter} 90 200" for letter in self._letters),
            "ELCL_PROC CENTROID (3)",
            "ELCL_PCR_PARAM 5 3.0",
        ):
            yield self.message(time_ms - 1, text)
        eyes = "\t".join(self.eyes)
        layout = f"GAZE\t{eyes}\tRATE\t{self.rate_hz:7.2f}\tTRACKING\tCR\tFILTER\t2"
        yield f"START\t{self.stamp(time_ms)} \t{eyes}\t{self._contents}"
        yield from ("PRESCALER\t1", "VPRESCALER\t1", "PUPIL\tAREA", f"EVENTS\t{layout}")
        if self.samples:
            yield f"SAMPLES\t{layout}"
        yield f"INPUT\t{self.stamp(time_ms)}\t0"
        yield self.message(time_ms, f"!MODE RECORD {mode}")

    def end(self, time_ms: float) -> str:
        resolution = f"\t{self.px_per_degree:7.2f}" * 2
        return f"END\t{self.stamp(time_ms)} \t{self._contents}\tRES{resolution}"

    @property
    def _contents(self) -> str:
        return "SAMPLES\tEVENTS" if self.samples else "EVENTS"

    @property
    def _letters(self) -> str:
        return "".join(eye[0] for eye in self.eyes)

    def _miss(self, target: tuple[float, float], degrees: float, rng: np.random.Generator) -> str:
        place = f"{target[0] * self.screen.width_px:.0f},{target[1] * self.screen.height_px:.0f}"
        x, y = self._miss_px(degrees, rng)
        return f"at {place}  OFFSET {degrees:.2f} deg.  {x:.1f},{y:.1f} pix."

    def _miss_px(self, degrees: float, rng: np.random.Generator) -> tuple[float, float]:
        angle, pixels = rng.uniform(0, 2 * np.pi), degrees * self.px_per_degree
        return pixels * np.cos(angle), pixels * np.sin(angle)


def _point_errors(mean: float, worst: float, rng: np.random.Generator) -> list[float]:
    """One point has the worst error; the others pair off around what that leaves of the mean."""
    others = len(_TARGETS) - 1
    rest = (mean * len(_TARGETS) - worst) / others
    spread = rng.uniform(0, 0.8, others // 2) * min(rest, worst - rest)
    return list(rng.permutation([worst, *(rest + spread), *(rest - spread)]))
