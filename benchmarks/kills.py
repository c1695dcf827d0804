"""`python -m benchmarks.kills`: builds killed at 50 random moments must each leave a whole release."""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.studies import change_a_rule
from builders.core.files import files_in, sha256
from builders.refcoco_gaze import build, example

_KILLS = 50


def main(scratch: Path) -> None:
    study, out = example(scratch / "study", participants=3, trials=16), scratch / "release"
    settings = study / "study.toml"
    first = settings.read_text()
    change_a_rule(study)
    texts, releases = [first, settings.read_text()], []
    command = [
        sys.executable,
        "-m",
        "builders.refcoco_gaze",
        "build",
        study,
        "--out",
        out,
        "--jobs",
        "1",
    ]
    for text in texts:
        settings.write_text(text)
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - began
        releases.append(_hashes(out))
    rng, left = random.Random(0), Counter[str]()
    for turn in range(_KILLS):
        old, new = releases[1 - turn % 2], releases[turn % 2]
        settings.write_text(texts[turn % 2])
        running = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(rng.uniform(0.1, 1.05) * seconds)
        running.kill()
        running.wait()
        found = _hashes(out)
        left[
            "the old release" if found == old else "the new release" if found == new else "DAMAGE"
        ] += 1
        if _hashes(build(study, out)) != new:
            sys.exit(f"The build after kill {turn + 1} gave other bytes.")
    print(f"{_KILLS} kills left {dict(left)}, and each next build worked.")
    sys.exit(left["DAMAGE"] > 0)


def _hashes(folder: Path) -> dict[str, str]:
    return {name: sha256(folder / name) for name in files_in(folder)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
