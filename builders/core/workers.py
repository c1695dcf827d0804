"""One way to spread work: in this process, over local processes, or over a Dask cluster."""

import gc
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from threading import Event
from typing import Any, TypeVar

from builders.core.errors import InputError, require_extra

T = TypeVar("T")
R = TypeVar("R")

# More than this are limited by the disk, and each holds a recording in memory.
_MOST_BY_DEFAULT = 8
_MOST_THREADS = 4
# The same memory is needed for every file. Given back, each page would have to be mapped again.
# So Polars' allocator keeps it for a while, and in a worker glibc does too.
_POLARS_MEMORY = {"_RJEM_MALLOC_CONF": "dirty_decay_ms:2000"}
_KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    **_POLARS_MEMORY,
}
# At Python's own 700, the collector takes much of the time that libraries take to load.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_TRIES = 3
_CONNECT_SECONDS = 15

Pool = tuple[Executor, int]


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}.")

    def map(self, work: Callable[[T], R], items: Sequence[T], *, is_small: bool) -> Iterator[R]:
        """Results in order. Work that `is_small` starts no process unless the user asked for some."""
        if not items or not (self.scheduler or self._processes(len(items), is_small) > 1):
            yield from map(work, items)
            return
        done = 0
        for _ in range(_TRIES):
            try:
                with self._pool(len(items) - done) as (executor, width):
                    for result in _in_order(executor, width, work, items[done:]):
                        done += 1
                        yield result
                return
            except BrokenExecutor:  # A worker was killed. What it had not finished is done again.
                continue
        raise InputError(
            "Workers keep being killed, perhaps for want of memory. Try a lower --jobs."
        )

    def _processes(self, items: int, is_small: bool = False) -> int:
        from loky import cpu_count  # Unlike os.cpu_count, it knows a container's or a job's share.

        return min(items, self.jobs or (1 if is_small else min(cpu_count(), _MOST_BY_DEFAULT)))

    def _pool(self, items: int) -> AbstractContextManager[Pool]:
        return (
            _cluster(self.scheduler, self.jobs)
            if self.scheduler
            else local_pool(self._processes(items))
        )


def tune_process() -> None:
    """Trade a little memory for time, in a process that is gazepack's own and has yet to load Polars."""
    # Not `setdefault`: a parent that has loaded Polars passes Polars' own default on.
    os.environ.update(_POLARS_MEMORY)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def threads() -> Iterator[tuple[Executor, Callable[[Iterable[Any]], Iterator[Any]]]]:
    """Threads for work that libraries do outside Python, and a wrapper for the work's long loops.

    A thread cannot be killed, so after an error or Ctrl-C a wrapped loop ends at its next item.
    """
    stopped = Event()

    def until_stopped(items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if stopped.is_set():
                raise CancelledError
            yield item

    pool = ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, _MOST_THREADS))
    try:
        yield pool, until_stopped
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """The same items, each made on another thread while the one before it is in use.

    Closing it waits for the item that is being made.
    """
    rest = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming: Future[list[T]] = pool.submit(list, islice(rest, 1))
        while made := coming.result():
            coming = pool.submit(list, islice(rest, 1))
            yield made.pop()


def _in_order(
    executor: Executor, width: int, work: Callable[[T], R], items: Sequence[T]
) -> Iterator[R]:
    """Only a few are under way at once, so that finished results do not pile up."""
    waiting: deque[Future[R]] = deque()
    for item in items:
        waiting.append(executor.submit(work, item))
        if len(waiting) > 3 * width:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@contextmanager
def local_pool(processes: int) -> Iterator[Pool]:
    """Start worker processes on this computer, which end with the block or with their parent."""
    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    from loky import ProcessPoolExecutor, cpu_count

    share = str(max(1, cpu_count() // processes))
    limits = _KEEP_MEMORY | {
        name: os.environ.get(name, share) for name in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS")
    }
    executor = ProcessPoolExecutor(
        processes, env=limits, initializer=_serve, initargs=(os.getpid(),)
    )
    try:
        yield executor, processes
    finally:
        executor.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive one that is killed."""
    import signal
    import threading
    import time

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str, jobs: int | None) -> Iterator[Pool]:
    distributed = require_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            # A queue's workers may not have started yet, so expect some more than there are.
            yield client.get_executor(pure=False), jobs or max(sum(client.nthreads().values()), 16)
        except distributed.KilledWorker as error:
            raise BrokenExecutor from error
