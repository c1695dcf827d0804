"""Reading a synthetic 50 MB ASC with its samples, beside MNE and pymovements.

Each reader runs in a process of its own, so that its peak memory is its own. Times leave out
imports; memory includes them.
"""

import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import Comparison

SIZE_BYTES = 50_000_000
Reader = Callable[[Path], int]


def run(scratch: Path) -> Iterator[Comparison]:
    for what, eyes in (("one eye", ["right"]), ("two eyes", ["left", "right"])):
        path = scratch / f"{len(eyes)}.asc"
        _write(path, eyes, trials=10)
        _write(path, eyes, trials=round(10 * SIZE_BYTES / path.stat().st_size))
        samples, ours = _in_own_process(_gazepack, path, repeats=3)
        for peer, load in (("MNE", _mne), ("pymovements", _pymovements)):
            their_samples, theirs = _in_own_process(load, path, repeats=1)
            if their_samples < samples:  # MNE also fills the pauses with samples.
                raise RuntimeError(f"{peer} read {their_samples} samples, not {samples}.")
            for (cost, unit), value in ours.items():
                yield Comparison(f"ASC, {what}: {cost}", value, peer, theirs[cost, unit], unit)


def _write(path: Path, eyes: list[str], trials: int) -> None:
    from builders.core.screen import Screen
    from builders.simulate.asc import AscTrial, write_asc
    from builders.simulate.gaze import Look

    looks = [Look(300 * n, 250, 300 + 90 * n, 300 + 400 * (n % 2)) for n in range(13)]
    trial = AscTrial(4200, looks, [(20, "image_onset")], {"stimulus": "7"}, blinks=[(3950, 120)])
    write_asc(path, [trial] * trials, Screen(1680, 1050), eyes=eyes)


def _gazepack() -> Reader:
    from builders.recordings.read import read_recordings

    return lambda path: read_recordings(path)[0].samples.height


def _mne() -> Reader:
    from mne.io import read_raw_eyelink

    return lambda path: read_raw_eyelink(path, verbose="error").n_times


def _pymovements() -> Reader:
    from pymovements.gaze import from_asc

    return lambda path: from_asc(path, events=True).samples.height


Costs = tuple[int, dict[tuple[str, str], float]]


def _in_own_process(load: Callable[[], Reader], path: Path, repeats: int) -> Costs:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, load, path, repeats).result()


def _measure(load: Callable[[], Reader], path: Path, repeats: int) -> Costs:
    warnings.simplefilter("ignore")
    read, walls, cpus, peaks = load(), [], [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        samples = read(path)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
        peaks.append(_peak_bytes() / 1e9)
    return samples, {
        ("wall time", "s"): min(walls),
        ("CPU time", "s"): min(cpus),
        ("peak memory", "GB"): peaks[0],
    }


def _peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # There, getrusage would start from the parent's size.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
