"""Datasets and runs on the Hugging Face Hub, as folders in its client's cache."""

import glob
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from crossmimic.core.errors import UserError, first_line
from crossmimic.core.files import StrPath

# Path() turns the two slashes into one.
_SCHEME = r"hf://?"
_ID = r"(?P<id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w.-]+))?(?P<inside>(?:/\w[^/]*)*)/?"


@dataclass(frozen=True)
class Repository:
    kind: str
    id: str
    revision: str | None
    inside: str
    """A file or a folder in it, or nothing."""

    @classmethod
    def dataset(cls, name: StrPath, folder: Path = Path()) -> Self | None:
        """A bare owner/name is a path wherever `folder` has something called like that owner."""
        found = re.fullmatch(rf"(?P<scheme>{_SCHEME}(?:datasets/)?)?{_ID}", str(name))
        if not found or (not found["scheme"] and (folder / Path(name).parts[0]).exists()):
            return None
        return cls("dataset", found["id"], found["revision"], found["inside"].lstrip("/"))

    @classmethod
    def model(cls, name: StrPath) -> Self | None:
        """Only hf://owner/name, so that no mistyped path puts a stranger's policy on a robot."""
        found = re.fullmatch(_SCHEME + _ID, str(name))
        return found and cls("model", found["id"], found["revision"], found["inside"].lstrip("/"))

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"hf://{'datasets/' * (self.kind == 'dataset')}{self.id}{revision}/{self.inside}"

    def fetch(self, patterns: Iterable[str]) -> Path:
        """Offline, it is what the cache has."""
        import huggingface_hub

        wanted = [f"{glob.escape(self.inside)}{each}".lstrip("/") for each in patterns]
        try:
            root = huggingface_hub.snapshot_download(
                self.id,
                repo_type=self.kind,
                revision=self.revision,
                allow_patterns=wanted,
            )
        except (OSError, ValueError) as error:
            raise UserError(
                f"{self.id} does not exist here, and the Hub does not give it as a {self.kind} "
                f"({first_line(error)}). Check the path or the id; for a private one, run "
                "`hf auth login`."
            ) from error
        return Path(root, self.inside)

    def pinned(self, fetched: Path) -> Self:
        """At the commit that an earlier `fetch` gave."""
        root = Path(*fetched.parts[: len(fetched.parts) - len(Path(self.inside).parts)])
        return replace(self, revision=root.name)

    def cached(self) -> list[Path]:
        """Its place in each revision that has been fetched."""
        from huggingface_hub.constants import HF_HUB_CACHE
        from huggingface_hub.file_download import repo_folder_name

        folder = Path(HF_HUB_CACHE, repo_folder_name(repo_id=self.id, repo_type=self.kind))
        return [each / self.inside for each in folder.glob("snapshots/*")]


def local_dataset(name: StrPath, only: str = "", skip: str = "") -> StrPath:
    """A path stays as it is. Of a LeRobot dataset, only the chosen episodes' videos are fetched."""
    if not (repository := Repository.dataset(name)):
        return name
    print(f"Fetching {name} from the Hugging Face Hub.", file=sys.stderr)
    path = repository.fetch(["/meta/*"])
    if not (path / "meta/info.json").is_file():
        return repository.pinned(path).fetch(["", "/*"])
    return repository.pinned(path).fetch(["/data/*", "/images/*", *_videos(path, only, skip)])


def local_run(name: StrPath) -> Path:
    repository = Repository.model(name)
    return repository.fetch(["/*.json*", "/policy.safetensors"]) if repository else Path(name)


def _videos(path: Path, only: str, skip: str) -> list[str]:
    from crossmimic.data.lerobot.info import read_info
    from crossmimic.data.lerobot.places import read_places
    from crossmimic.data.selection import chosen_numbers

    info = read_info(path)
    videos = {key: each for key, each in info.features.items() if each.dtype == "video"}
    colour = [key for key, each in videos.items() if not each.is_depth_map]
    if not only and len(colour) == len(videos):
        return ["/videos/*"]
    places = read_places(path, info, colour)
    chosen = chosen_numbers({each.index for each in places}, only, skip, path)
    files = {clip.file for each in places if each.index in chosen for clip in each.clips.values()}
    return [f"/{glob.escape(each.relative_to(path).as_posix())}" for each in files]
