"""Finding and reading files, and writing them whole or not at all."""

import errno
import os
import re
import tomllib
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from crossmimic.core.errors import UserError

StrPath = str | os.PathLike[str]

_MAX_TOML_BYTES = 2**20
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` if the block succeeds."""
    draft = path.with_name(f".{os.getpid()}.draft.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        usual_mode = draft.stat().st_mode
        yield draft
        # safetensors makes files that only their owner can read.
        draft.chmod(usual_mode)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno in _WRITE_ERRORS and error.filename in (None, str(draft), str(path.parent)):
            raise cannot_write(path, error) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def cannot_write(path: Path, cause: Exception) -> UserError:
    return UserError(
        f"Cannot write {path} ({getattr(cause, 'strerror', None) or cause}). Check the disk's free "
        "space and the folder's permissions. What was saved before is intact."
    )


def cache_home() -> Path:
    return Path(os.environ.get("CROSSMIMIC_CACHE") or platformdirs.user_cache_dir("crossmimic"))


def require_new_file(path: StrPath, *suffixes: str) -> Path:
    """No command overwrites a file unasked."""
    if Path(path).suffix.lower() not in suffixes:
        raise UserError(f"--out is {path}. End it in {' or '.join(suffixes)}.")
    if os.path.lexists(path):
        raise UserError(f"{path} exists. Remove it, or choose another --out.")
    return Path(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def find_files(path: Path, suffixes: Collection[str]) -> list[Path]:
    """The files in a folder and its subfolders, with episode_2 before episode_10."""
    return [file for file in list_files(path)[0] if file.suffix.lower() in suffixes]


def list_files(path: Path) -> tuple[list[Path], dict[Path, str]]:
    """Each file under a folder once, through links too, and why any other entry is left out."""
    files: list[Path] = []
    skipped: dict[Path, str] = {}
    root, seen = path.resolve(), set()
    # Links come last, so that a file goes by its own name where it has one.
    waiting = deque([path] if path.is_dir() else [])
    while waiting:
        entry = waiting.popleft()
        try:
            real = Path(os.path.realpath(entry, strict=True))
            if real in seen or real in root.parents:
                skipped[entry] = "a link to what is read already"
            elif real.is_dir():
                # macOS puts a "._name" that is no recording beside each file that it copies.
                for inside in sorted(each for each in entry.iterdir() if each.name[0] != "."):
                    (waiting.append if inside.is_symlink() else waiting.appendleft)(inside)
            elif real.is_file():
                files.append(entry)
            seen.add(real)
        except OSError as error:
            skipped[entry] = f"unreadable ({error.strerror})"
    return sorted(files, key=by_number), skipped


def by_number(name: object) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def read_toml(path: StrPath) -> dict[str, Any]:
    if Path(path).stat().st_size > _MAX_TOML_BYTES:
        raise UserError(f"{path} is larger than 1 MiB, too large for settings. Check the path.")
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f'{path} is not valid TOML: {error}. Write lines like steps = 1000 or name = "text".'
        ) from error
