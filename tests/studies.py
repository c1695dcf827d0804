"""A small hand-written study, and ways to run and read a build."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

from builders.release.folder import Release

STUDY_TOML = """\
[release]
name = "tiny"

[screen]
width_px = 1000
height_px = 800

[stimuli]
table = "stimuli.csv"
words = "words.csv"

[recordings]
files = ["recordings/*.asc"]

[trial]
stimulus = "{item}"
image_onset = { message = "SHOW" }
audio_onset = { message = "PLAY" }
response = { message = "PRESS" }

[rules]
"""
STIMULI = """\
stimulus_id,expression,box_x,box_y,box_width,box_height
007,left cup,100,100,200,100
b,right cup,700,100,200,100
c,low cup,400,600,200,100
"""
WORDS = """\
stimulus_id,word,start_ms,end_ms
007,left,50,300
007,cup,400,700
b,right,50,300
b,cup,300,600
c,low,50,300
c,cup,300,600
"""
TARGETS = {"007": (200, 150), "b": (800, 150), "c": (500, 650)}


def trial(item, *, fixations=None, messages=None, variables=None, lines=()):
    """Times count from the start of recording; a fixation is (start, duration, x, y)."""
    target = TARGETS.get(item, (200, 150))
    return {
        "fixations": fixations or [(150, 200, 500, 400), (400, 300, *target)],
        "messages": {"SHOW": 100, "PLAY": 300, "PRESS": 1500} if messages is None else messages,
        "variables": {"item": item, **(variables or {})},
        "lines": lines,
    }


def write_asc(path, trials, *, clock=None, screen=(1000, 800), preamble=()):
    """An events-only ASC file of the left eye. `lines` are (time, text with {t} for the time)."""
    clock = clock or 100_000 + 1000 * sum(path.name.encode())
    out = ["** CONVERTED FROM synthetic.edf", "**", *preamble]
    out.append(f"MSG\t{clock} DISPLAY_COORDS 0 0 {screen[0] - 1} {screen[1] - 1}")
    for number, planted in enumerate(trials):
        zero = clock + 10_000 * (number + 1)
        out += [f"MSG\t{zero - 50} TRIALID {number}", f"START\t{zero} \tLEFT\tEVENTS"]
        out.append("EVENTS\tGAZE\tLEFT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2")
        timed = [(t, f"MSG\t{zero + t} {text}") for text, t in planted["messages"].items()]
        timed += [(t, line.format(t=zero + t)) for t, line in planted["lines"]]
        for start, duration, x, y in planted["fixations"]:
            end = zero + start + duration - 1
            line = f"EFIX L   {zero + start}\t{end}\t{duration}\t{x:7.1f}\t{y:7.1f}\t   1000"
            timed.append((start + duration, line))
        out += [line for _, line in sorted(timed)]
        out.append(f"END\t{zero + 8000} \tEVENTS\tRES\t  35.00\t  35.00")
        out += [f"MSG\t{zero + 8010} !V TRIAL_VAR {k} {v}" for k, v in planted["variables"].items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(out) + "\n")


def tiny_study(root):
    root.mkdir(parents=True, exist_ok=True)
    for name, text in {
        "study.toml": STUDY_TOML,
        "stimuli.csv": STIMULI,
        "words.csv": WORDS,
    }.items():
        (root / name).write_text(text)
    for person in ("anna", "bert"):
        write_asc(root / "recordings" / f"{person}.asc", [trial(item) for item in TARGETS])
    return root


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def setting(study, section, line):
    edit(study / "study.toml", f"[{section}]\n", f"[{section}]\n{line}\n")


def copy_of(folder, to):
    """Writable, even if the original is not."""
    shutil.copytree(folder, to, copy_function=shutil.copyfile)
    for path in [to, *to.rglob("*")]:
        path.chmod(0o755)
    return to


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def run(module, *arguments, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def sheet(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def labelled_trials(study, release):
    """The release's trials in the order of recording, each with the lab's label for its person."""
    labels = {
        row["participant_id"]: row["label"] for row in sheet(study / "private/pseudonyms.csv")
    }
    rows = [
        row | {"label": labels[row["participant_id"]]}
        for row in Release(release)["trials"].to_dicts()
    ]
    return sorted(rows, key=lambda row: (row["label"], row["session"], row["trial_index"]))
