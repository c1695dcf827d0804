"""Simulated sessions, written as edf2asc writes those of Experiment Builder."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from builders.core.screen import Screen
from builders.simulate.asc_events import EyeEvents, Kind, Line
from builders.simulate.asc_samples import SampleLines
from builders.simulate.asc_tracker import RATES_HZ, Tracker
from builders.simulate.gaze import Look, look_spans, sample_index, simulate_samples

_MAX_OFFSET_MS = 16


@dataclass(frozen=True)
class AscTrial:
    """One trial and its recording. Times count from its first sample and lie within it."""

    duration_ms: float
    looks: Sequence[Look]
    messages: Sequence[tuple[float, str]]
    """(time_ms, text). Times are rounded to whole milliseconds."""
    variables: Mapping[str, str]
    buttons: Sequence[tuple[float, int]] = ()
    """(time_ms, button) for each press. Times are rounded to whole milliseconds."""
    blinks: Sequence[tuple[float, float]] = ()
    """(start_ms, duration_ms), each clear of every look."""


def write_asc(
    path: Path,
    trials: Iterable[AscTrial],
    screen: Screen,
    *,
    rate_hz: int = 1000,
    eyes: Sequence[str] = ("right",),
    samples: bool = True,
    seed: int = 0,
    validation_error_deg: tuple[float, float] = (0.35, 0.7),
) -> None:
    """Write one session, a trial at a time. Each look becomes one fixation of each eye.

    Looks and blinks move to the nearest samples. `validation_error_deg` is the mean and the worst.
    """
    if rate_hz not in RATES_HZ:
        raise ValueError(f"An EyeLink's rate is one of {RATES_HZ} Hz, not {rate_hz}.")
    if sorted(eyes) not in (["left"], ["right"], ["left", "right"]):
        raise ValueError(f"The eyes are 'left', 'right' or both, not {eyes!r}.")
    tracker = Tracker(screen, rate_hz, tuple(eye.upper() for eye in sorted(eyes)), samples)
    rng = np.random.default_rng(seed)
    clock = 4 * int(rng.integers(250_000, 1_000_000))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(_encode(tracker.preamble(clock - 60_000)))
        file.write(_encode(tracker.calibration(clock - 30_000)))
        file.write(_encode(tracker.validation(clock - 10_000, *validation_error_deg, rng)))
        for number, trial in enumerate(trials):
            file.write(b"".join(_trial(tracker, clock, number, trial, rng)))
            # Multiples of 4 keep every rate's samples on one grid through the pauses.
            clock += 4 * (int(trial.duration_ms / 4) + int(rng.integers(400, 600)))


def _trial(
    tracker: Tracker, clock: int, number: int, trial: AscTrial, rng: np.random.Generator
) -> Iterator[bytes]:
    if sample_index(trial.duration_ms, tracker.rate_hz) < 1:
        raise ValueError(f"Trial {number} lasts {trial.duration_ms} ms, which holds no sample.")
    yield _encode(tracker.drift_check(clock - 250, rng))
    yield _encode([tracker.message(clock - 50, f"TRIALID {number}"), *tracker.start(clock)])
    yield from _recording(tracker, clock, trial, rng)
    end = clock + math.ceil(trial.duration_ms)
    results = [f"!V TRIAL_VAR {name} {value}" for name, value in trial.variables.items()]
    results.append("TRIAL_RESULT 0")
    yield _encode([tracker.end(end), *(tracker.message(end + 50, text) for text in results)])


def _recording(
    tracker: Tracker, clock: int, trial: AscTrial, rng: np.random.Generator
) -> Iterator[bytes]:
    """Samples, events, messages and buttons, in the order of time."""
    spans = look_spans(trial.looks, trial.duration_ms, tracker.rate_hz)
    eyes = [
        simulate_samples(trial.looks, trial.duration_ms, tracker.rate_hz, rng, blinks=trial.blinks)
        for _ in tracker.eyes
    ]
    lines = [
        Line(math.ceil(time / tracker.period_ms), Kind.LOGGED, text)
        for time, text in sorted(_logged(tracker, clock, trial, rng), key=lambda entry: entry[0])
    ]
    for name, eye in zip(tracker.eyes, eyes, strict=True):
        lines += EyeEvents(tracker, clock, name[0], eye).lines(trial.looks, spans)
    lines.sort(key=lambda line: (line.after_samples, line.kind))
    if not tracker.samples:
        yield _encode(line.text for line in lines)
        return
    samples, written = SampleLines(clock, eyes, tracker.fractional), 0
    for line in lines:
        if line.after_samples > written:
            yield samples.between(written, line.after_samples)
            written = line.after_samples
        yield f"{line.text}\n".encode()
    yield samples.between(written, None)


def _logged(
    tracker: Tracker, clock: int, trial: AscTrial, rng: np.random.Generator
) -> Iterator[tuple[int, str]]:
    """Message and button lines, each with the time in the trial at which it was logged."""
    for time, what in (*trial.messages, *trial.buttons):
        if not 0 <= time <= trial.duration_ms:
            raise ValueError(f"{what!r} at {time} ms is outside a trial of {trial.duration_ms} ms.")
    for time, text in trial.messages:
        logged = planted = round(time)
        if _takes_offset(text, rng):
            logged = max(0, planted - int(rng.integers(_MAX_OFFSET_MS + 1)))
            text = f"{logged - planted} {text}"
        yield logged, tracker.message(clock + logged, text)
    for time, button in trial.buttons:
        press = round(time)
        for moment, state in ((press, 1), (press + int(rng.integers(80, 160)), 0)):
            if state or moment < trial.duration_ms:
                yield moment, f"BUTTON\t{tracker.stamp(clock + moment)}\t{button}\t{state}"


def _takes_offset(text: str, rng: np.random.Generator) -> bool:
    """A lone number is a trigger code; one that leads other text would pass for an offset."""
    first, _, rest = text.strip().partition(" ")
    return bool(rest) if first.lstrip("+-").isdigit() else rng.random() < 0.5


def _encode(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
