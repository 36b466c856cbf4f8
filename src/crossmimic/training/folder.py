"""A run on disk."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, Literal, Self

import filelock
from pydantic import BaseModel
from torch import Tensor

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, cannot_write, write_text
from crossmimic.core.types import Tree
from crossmimic.data.hub import local_run
from crossmimic.models.weights import Damaged, read_tensors, write_tensors
from crossmimic.training.migration.config import upgraded_config

if TYPE_CHECKING:
    from crossmimic.envs.scene import EnvLike, Scene

FORMAT_VERSION = 2

_LOCK, _DRAFTS, _SAFETENSORS_DRAFTS = ".lock", ".*.draft.*.safetensors", ".tmp??????"
# What a run may hold before it has its config.json.
_BEGINNINGS = (
    _LOCK,
    ".*.draft.*",
    _SAFETENSORS_DRAFTS,
    "videos.safetensors",
    "samples.safetensors",
    "inferred.safetensors",
)


class RunConfig(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Literal["imitate", "cotrain", "expert"]
    env: str | None
    env_kwargs: dict[str, Any] = {}
    look: str = "default"
    method: str
    preset: str
    videos: str | None = None
    target: list[str] = []
    source: list[str] = []
    mapping: str | None = None
    init: str | None = None
    settings: dict[str, Any]

    def without_paths(self) -> Self:
        """For sharing. Of each path, only the last part is left."""
        own = self.model_dump()
        for key in ("videos", "mapping", "init"):
            own[key] = own[key] and _last_part(own[key])
        for key in ("target", "source"):
            own[key] = [*map(_last_part, own[key])]
        for key in ("settings", "env_kwargs"):
            for name, value in own[key].items():
                if isinstance(value, str) and ("/" in value or "\\" in value):
                    own[key][name] = _last_part(value)
        return self.model_validate(own)


class Run:
    """A folder that refers to nothing outside itself, so it can be moved."""

    def __init__(self, path: Path, config: RunConfig) -> None:
        self.path = path
        self.config = config
        self.policy_path = path / "policy.safetensors"
        self.report_path = path / "report.html"

    @classmethod
    @contextmanager
    def create(cls, path: StrPath, config: RunConfig, **tensors: Tree) -> Iterator[Self]:
        """A new run, locked."""
        run = cls(require_unused(path), config)
        with run.locked():
            # Another command may have been quicker.
            require_unused(path)
            while tensors:
                run.save_tensors(*tensors.popitem())
            # Last, because this file is what makes the folder a run.
            run.save_config()
            yield run

    @classmethod
    def open(cls, path: StrPath) -> Self:
        file = local_run(path) / "config.json"
        if not file.is_file():
            raise UserError(f"{path} is not a run: it has no config.json. Give a run's folder.")
        try:
            stored = json.loads(file.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} comes from a newer crossmimic. Upgrade to open it.")
            return cls(file.parent, RunConfig.model_validate(upgraded_config(stored)))
        except (ValueError, KeyError, TypeError) as error:
            raise Damaged(file, error) from error

    def scene(self, env: "EnvLike | None" = None) -> "Scene":
        """The one that it trains in. An `env` that was given in Python must be given again."""
        # Loading a policy needs no Gymnasium.
        from crossmimic.envs.scene import Scene

        config = self.config
        if not (env := env or config.env):
            raise UserError(
                f"{self.path} was trained without an environment. Name one with --env, or give "
                "recordings with --data."
            )
        # A co-trained policy scales its frames down itself, as it did those of its datasets.
        size = None if config.kind == "cotrain" else config.settings.get("size")
        is_same = Scene(env).name == config.env
        return Scene(env, config.look, size, config.env_kwargs if is_same else {})

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock ends with its process, so a killed run leaves none behind."""
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise UserError(f"{self.path} is training in another process. Wait for it.") from error
        except OSError as error:
            raise cannot_write(self.path, error) from error
        try:
            for left_by_a_kill in [*self.path.glob(_DRAFTS), *self.path.glob(_SAFETENSORS_DRAFTS)]:
                left_by_a_kill.unlink()
            yield
        finally:
            lock.release()

    def save_config(self) -> None:
        write_text(self.path / "config.json", self.config.model_dump_json(indent=2) + "\n")

    def metrics(self) -> list[dict[str, Any]]:
        """One row per point of the learning curve."""
        file = self.path / "metrics.jsonl"
        try:
            lines = file.read_bytes().splitlines() if file.exists() else []
            return [json.loads(line) for line in lines]
        except ValueError as error:
            raise Damaged(file, error) from error

    def save_metrics(self, rows: list[dict[str, Any]]) -> None:
        write_text(self.path / "metrics.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def tensors_path(self, name: str) -> Path:
        return self.path / f"{name}.safetensors"

    def has_tensors(self, name: str) -> bool:
        return self.tensors_path(name).exists()

    def save_tensors(self, name: str, tree: Tree) -> None:
        write_tensors(self.tensors_path(name), dict(leaves(tree)))

    def tensors(self, name: str) -> Tree:
        stored, _ = read_tensors(self.tensors_path(name))
        tree: Tree = {}
        for key, tensor in stored.items():
            *parents, leaf = key.split("/")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = tensor
        return tree


def _last_part(path: str) -> str:
    return PureWindowsPath(path).name  # That takes both kinds of slash.


def require_unused(path: StrPath) -> Path:
    """`path`, provided that writing a folder there can destroy nothing."""
    path = Path(path)
    if (path / "config.json").exists():
        raise UserError(
            f"{path} already holds a run. Continue it with `crossmimic resume`, "
            "or choose another --out."
        )
    if path.is_file() or (path.is_dir() and any(path.iterdir()) and not _is_stillborn(path)):
        raise UserError(f"{path} exists and is not an empty folder. Choose another --out.")
    return path


def _is_stillborn(folder: Path) -> bool:
    """Whether it is what a run leaves that is killed as it is created."""
    return (folder / _LOCK).exists() and all(
        any(map(file.match, _BEGINNINGS)) for file in folder.iterdir()
    )


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for key, value in tree.items():
        if isinstance(value, Tensor):
            yield prefix + key, value
        else:
            yield from leaves(value, f"{prefix}{key}/")
