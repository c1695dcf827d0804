"""Many requests at once, each reply kept on disk under its trial as soon as it comes."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event, Lock
from typing import Any

from builders.core.errors import InputError
from builders.core.files import file_stem, json_bytes, lock, read_json, write_atomically
from builders.core.progress import log, track
from builders.iris.evaluation.client import FAILED, Client, Reply

_FOLDER = "replies"


@dataclass(frozen=True)
class Request:
    trial_id: str
    messages: Callable[[], list[dict[str, Any]]]
    """Made only when its turn comes, since it holds a picture."""


def ask_all(client: Client, requests: Sequence[Request], folder: Path) -> list[Reply]:
    """In the requests' order. A failure is not kept, so the next run asks again."""
    with lock(folder / f".{_FOLDER}.lock"), ThreadPoolExecutor(client.pace.jobs) as pool:
        cache = _Cache(folder / _FOLDER, client)
        try:
            futures = [pool.submit(cache.reply, request) for request in requests]
            for future in track(as_completed(futures), f"Asking {client.model}", len(futures)):
                future.result()
        finally:
            # Requests under way are paid for, so they finish and are kept.
            cache.stop.set()
            pool.shutdown(cancel_futures=True)
    replies = [future.result() for future in futures]
    if replies and all(reply.status == FAILED for reply in replies):
        raise InputError(f"Every request to {client.url} failed: {replies[0].detail}")
    return replies


def forget_others(folder: Path, trial_ids: Iterable[str]) -> bool:
    """Whether there were any."""
    kept = set(map(file_stem, trial_ids))
    gone = [path for path in (folder / _FOLDER).glob("*/") if path.name not in kept]
    for path in gone:
        shutil.rmtree(path)
    if gone:
        log.info("Deleted the replies to %d trials that have left the release.", len(gone))
    return bool(gone)


class _Cache:
    """Trials that make the very same request share one reply, and each holds a copy."""

    def __init__(self, root: Path, client: Client) -> None:
        self.stop, self._root, self._client = Event(), root, client
        self._files = {path.name: path for path in sorted(root.glob("*/*.json"))}
        self._turns: dict[str, Lock] = {}

    def reply(self, request: Request) -> Reply:
        try:
            return self._reply(request)
        except InputError:
            self.stop.set()
            raise

    def _reply(self, request: Request) -> Reply:
        body = self._client.body(request.messages())
        name = hashlib.sha256(self._client.url.encode() + body).hexdigest() + ".json"
        own = self._root / file_stem(request.trial_id) / name
        with self._turns.setdefault(name, Lock()):
            reply = self._kept(name) or self._client.send(body, self.stop)
            if reply.status != FAILED and not (name in self._files and own.exists()):
                write_atomically(own, json_bytes(asdict(reply)))
                self._files[name] = own
        return reply

    def _kept(self, name: str) -> Reply | None:
        """A damaged file counts as none."""
        with suppress(KeyError, InputError, TypeError):
            return Reply(**read_json(self._files[name]))
        self._files.pop(name, None)
        return None
