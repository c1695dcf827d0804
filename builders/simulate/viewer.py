"""A simulated person who looks from one thing to the next."""

import math
import random
from collections.abc import Sequence

from builders.core.screen import Screen
from builders.simulate.gaze import Look, saccade_ms

Box = tuple[float, ...]

_BLINK_MS = 100


def holds(box: Box, x: float, y: float, margin: float = 0) -> bool:
    left, top, width, height = box
    return (
        left - margin <= x <= left + width + margin and top - margin <= y <= top + height + margin
    )


class Viewer:
    """Times are whole ms from the trial's first sample."""

    def __init__(self, screen: Screen, rng: random.Random, blink_chance: float = 0.02) -> None:
        self.screen, self.rng, self.blink_chance = screen, rng, blink_chance
        self.looks: list[Look] = []
        self.blinks: list[tuple[float, float]] = []
        self.now_ms = 0

    def rest_at_centre(self, duration_ms: int) -> None:
        x, y = (
            side / 2 + self.rng.gauss(0, 6)
            for side in (self.screen.width_px, self.screen.height_px)
        )
        self.look(x, y, duration_ms)

    def look_at(self, box: Box, duration_ms: int | None = None) -> None:
        self.look(*self._point_in(box), duration_ms)

    def look_at_one_of(self, boxes: Sequence[Box], *, avoid: Box, glance: bool = False) -> None:
        """Or at nothing in particular, if the box that is drawn overlaps the one to avoid."""
        anywhere = (0, 0, self.screen.width_px, self.screen.height_px)
        x, y = self._point_in(self.rng.choice(boxes or [anywhere]))
        while holds(avoid, x, y, margin=5):
            x, y = self._point_in(anywhere, spread=0.48)
        self.look(x, y, self.rng.randint(24, 58) if glance else None)

    def look(self, x: float, y: float, duration_ms: int | None = None) -> None:
        if self.looks:
            self.now_ms += saccade_ms(math.dist((x, y), (self.looks[-1].x, self.looks[-1].y)))
            if self.rng.random() < self.blink_chance:
                self.blinks.append((self.now_ms - 10, _BLINK_MS))
                self.now_ms += _BLINK_MS
        duration_ms = duration_ms or round(100 + self.rng.gammavariate(4, 40))
        self.looks.append(Look(self.now_ms, duration_ms, round(x, 1), round(y, 1)))
        self.now_ms += duration_ms

    def _point_in(self, box: Box, spread: float = 0.3) -> tuple[float, float]:
        left, top, width, height = box
        x, y = (0.5 + self.rng.uniform(-spread, spread) for _ in range(2))
        return left + x * width, top + y * height
