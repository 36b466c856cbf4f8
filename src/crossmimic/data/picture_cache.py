"""Decoded pictures and their features, kept on disk so that only the first run waits for them."""

import hashlib
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crossmimic.core.files import cache_home, replacing
from crossmimic.core.types import Frames

Records = NDArray[np.void]
Row = tuple[NDArray[np.generic], ...]

MAX_BYTES = 20 * 10**9
_BLOCK, _BLOCKS_AHEAD = 4, 3


def cache_folder() -> Path:
    return cache_home() / "pictures"


def cached(key: object, record: np.dtype[np.void], count: int, rows: Iterable[Row]) -> Records:
    """`count` records, mapped from disk. `rows` are read only if `key` has not been seen."""
    facts = key, record, version("crossmimic")
    file = cache_folder() / f"{hashlib.sha256(repr(facts).encode()).hexdigest()}.bin"
    if not file.is_file() or file.stat().st_size != count * record.itemsize:
        # Others may be barred from the dataset, and so from its copy.
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(file) as draft, draft.open("wb") as opened:
            for row in rows:
                opened.write(np.array(row, record).tobytes())
    file.touch()
    return np.memmap(file, record, "r")


def trim_cache() -> None:
    """Drop what has gone unused for longest, down to `MAX_BYTES`."""
    # Another run may be trimming too.
    with suppress(FileNotFoundError):
        files = sorted(cache_folder().glob("*.bin"), key=lambda file: -file.stat().st_mtime)
        totals = [*itertools.accumulate(file.stat().st_size for file in files)]
        for file in itertools.compress(files, (total > MAX_BYTES for total in totals)):
            file.unlink()


def overlapped(
    work: Callable[[list[Frames]], Iterable[Row]], frames: Iterator[Frames]
) -> Iterator[Row]:
    """What `work` makes of a few frames at a time, in other threads, as this one decodes more."""
    with ThreadPoolExecutor(2) as threads:
        begun: deque[Future[Iterable[Row]]] = deque()
        while block := [*itertools.islice(frames, _BLOCK)]:
            begun.append(threads.submit(work, block))
            if len(begun) > _BLOCKS_AHEAD:
                yield from begun.popleft().result()
        for each in begun:
            yield from each.result()
