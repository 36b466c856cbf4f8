"""Decoded pictures and their features, kept on disk so that only the first run waits for them."""

import hashlib
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from crossmimic.core.files import cache_home, replacing
from crossmimic.core.types import Frames
from crossmimic.data.dataset import file_version

Records = NDArray[np.void]
Row = tuple[NDArray[np.generic], ...]
Arrays = dict[str, NDArray[Any]]

MAX_BYTES = 20 * 10**9
_BLOCK, _BLOCKS_AHEAD = 4, 3


def cache_folder() -> Path:
    return cache_home() / "pictures"


def cached(key: object, record: np.dtype[np.void], count: int, rows: Iterable[Row]) -> Records:
    """`count` records, mapped from disk. `rows` are read only if `key` has not been seen."""
    file = _file(key, record)
    if not file.is_file() or file.stat().st_size != count * record.itemsize:
        with replacing(file) as draft, draft.open("wb") as opened:
            for row in rows:
                opened.write(np.array(row, record).tobytes())
    file.touch()
    return np.memmap(file, record, "r")


def cached_arrays(source: Path, find: Callable[[], Iterable[Arrays]]) -> list[Arrays]:
    """What is found in the file `source`. It is searched only if it is new, or has changed."""
    file = _file(file_version(source))
    try:
        flat = safetensors.numpy.load_file(file)
    except (FileNotFoundError, safetensors.SafetensorError):
        flat = {
            f"{number} {name}": np.ascontiguousarray(array)
            for number, arrays in enumerate(find())
            for name, array in arrays.items()
        }
        with replacing(file) as draft:
            safetensors.numpy.save_file(flat, draft)
    file.touch()
    found: defaultdict[int, Arrays] = defaultdict(dict)
    for key, array in flat.items():
        number, name = key.split()
        found[int(number)][name] = array
    return [found[number] for number in sorted(found)]


def _file(*facts: object) -> Path:
    # Others may be barred from the dataset, and so from its copy.
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    digest = hashlib.sha256(repr((*facts, version("crossmimic"))).encode()).hexdigest()
    return cache_folder() / f"{digest}.bin"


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
