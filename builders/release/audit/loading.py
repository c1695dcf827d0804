"""The check that users' own first step works.

`datasets` has global settings and rewrites the environment, so it runs in a process of its own.
That is this module as a program: it reads a request from each line of its input, and so ends with
its parent. Unlike a pool's worker, it can also be started from within a user's own pool.
"""

import atexit
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import RLock
from typing import Any

from builders.core.workers import tune_process
from builders.release.folder import Release

_LONGEST_WINDOWS_PATH = 260
_TURN = RLock()
_loader: Popen[bytes] | None = None


def loads(release: Release) -> list[str]:
    """`datasets.load_dataset` opens every config, and finds all of its rows."""
    # With a warm cache even a corrupt file would load.
    with _TURN, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        loader = start_loader()
        assert loader.stdin and loader.stdout
        loader.stdin.write(json.dumps([str(release.root.resolve()), cache]).encode() + b"\n")
        if not (line := loader.stdout.readline()):
            raise ChildProcessError(f"The process for `datasets` ended with code {loader.wait()}.")
    reply: list[str] | str = json.loads(line)
    if isinstance(reply, str):
        raise ChildProcessError(reply)
    return reply


def start_loader() -> Popen[bytes]:
    """Start the process unless it is running. An early call hides the time that its imports take."""
    global _loader
    with _TURN:
        if _loader is None or _loader.poll() is not None:
            _loader = Popen(
                [sys.executable, "-P", "-m", __name__],
                bufsize=0,
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                cwd=Path(__file__).parent,  # The caller's folder may be deleted meanwhile.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )
            atexit.register(_loader.wait)
            atexit.register(_loader.kill)  # Handlers run last first.
        return _loader


def load_faults(release: Release, cache: str) -> Iterator[str]:
    """Load each config in this process, and yield a sentence for each fault."""
    import datasets

    root = release.root
    if is_misread(root) or _is_too_long(root.name, cache):
        root = shutil.copytree(
            root,
            Path(cache, "release"),
            copy_function=shutil.copyfile,
            ignore=shutil.ignore_patterns(".*"),
        )
    for position, (name, table) in enumerate(release.tables.items()):
        if not (expected := release.row_counts(name)):
            continue
        config = name if position else None
        try:
            splits = datasets.load_dataset(
                str(root), config, cache_dir=cache, streaming=table.bulky
            )
            if table.bulky:  # Copying these into the cache would double the work of a build.
                found = {s: expected.get(s) if _has_rows(rows) else 0 for s, rows in splits.items()}
            else:
                found = splits.num_rows
        except Exception as error:  # `datasets` raises many unrelated types.
            yield f"{name} does not load: {error.__cause__ or error}"
            continue
        if found != expected:
            yield f"{name} loads with rows {found}, but its files hold {expected}."
        if any(list(rows.features) != table.schema.names() for rows in splits.values()):
            yield f"{name} loads with other columns than its schema has."


def is_misread(folder: Path) -> bool:
    """`datasets` takes these marks in a folder's full path for a pattern or a chain of URLs."""
    return bool(re.search(r"[\[*?]|::", str(folder.resolve())))


def _is_too_long(name: str, cache: str) -> bool:
    """`datasets` puts a folder's name twice into the paths of its cache, and this much of its own."""
    return len(cache) + 2 * len(name) + 110 >= _LONGEST_WINDOWS_PATH


def _has_rows(stream: Any) -> bool:
    return next(iter(stream.decode(False)), None) is not None


def _serve() -> None:
    """Answer each request with the list of faults, or with why the check could not run."""
    tune_process()
    replies, sys.stdout = sys.stdout, sys.stderr
    os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"  # Or each load would be reported to a server.
    os.environ.update(USE_TORCH="0", USE_TF="0", USE_JAX="0")  # Each takes seconds to import.
    with suppress(Exception):  # A request imports it again, and can report the error.
        import datasets

        datasets.disable_progress_bars()
    for root, cache in map(json.loads, sys.stdin):
        try:
            reply: list[str] | str = list(load_faults(Release(Path(root)), cache))
        except Exception as error:  # A damaged release can break the check in any way.
            reply = f"{type(error).__name__}: {error}"
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
