"""What a network gets of an episode's pictures. It is worked out once, and cached."""

import hashlib
import itertools

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.core.pictures import fit
from crossmimic.core.types import Frames
from crossmimic.data.dataset import Dataset
from crossmimic.data.picture_cache import Records, Row, cached, overlapped
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.devices import precision, uses_bfloat16
from crossmimic.models.ensemble import EnsembleEncoder

_FEATURE_FPS, _LEAST_FEATURES = 10, 64
_THUMBNAIL = 48


class Pictures:
    """Each step's, scaled."""

    def __init__(self, settings: CotrainSettings) -> None:
        self._settings = settings
        self.record = np.dtype([("picture", np.uint8, (settings.size, settings.size, 3))])

    def read(self, dataset: Dataset, index: int, camera: str) -> tuple[Records, Tensor]:
        """Records, and the one that each step takes."""
        key = dataset.fingerprint(index, camera), self._settings.sees_whole
        length = dataset.stored[index].length
        rows = overlapped(self._rows, dataset.frames(index, camera))
        return cached(key, self.record, length, rows), torch.arange(length)

    def _rows(self, frames: list[Frames]) -> list[Row]:
        settings = self._settings
        return [(fit(each, settings.size, whole=settings.sees_whole),) for each in frames]


class Features(Pictures):
    """A frozen backbone's maps beside a thumbnail, for about ten steps a second.

    A short episode keeps more, since in a quick task a picture is soon out of date.
    """

    def __init__(self, settings: CotrainSettings, policy: ChunkPolicy) -> None:
        assert isinstance(policy.encoder, EnsembleEncoder)
        self._settings, self._perceive = settings, policy.perceive
        # Here, since several threads use it.
        self._backbone = policy.encoder.backbone.to(settings.device)
        picture = "picture", np.uint8, (_THUMBNAIL, _THUMBNAIL, 3)
        self.record = np.dtype([picture, ("maps", np.float16, self._backbone.shape)])
        weights = (each.cpu().numpy().tobytes() for each in self._backbone.state_dict().values())
        digest = hashlib.sha256(b"".join(weights)).hexdigest()
        self._key = digest, settings.size, settings.perception, uses_bfloat16(settings)

    def read(self, dataset: Dataset, index: int, camera: str) -> tuple[Records, Tensor]:
        longest = dataset.stored[index].length // _LEAST_FEATURES
        every, nearest = max(min(int(dataset.fps / _FEATURE_FPS + 0.5), longest), 1), []
        for stretch in dataset.stretches(index):
            steps = torch.arange(stretch.stop - stretch.start)
            middles = steps // every * every + every // 2
            nearest.append(stretch.start + middles.clamp(max=len(steps) - 1))
        shown, taken = torch.cat(nearest).unique(return_inverse=True)
        is_shown = torch.isin(torch.arange(len(taken)), shown).tolist()
        frames = itertools.compress(dataset.frames(index, camera), is_shown)
        key = dataset.fingerprint(index, camera), shown.tolist(), self._key
        return cached(key, self.record, len(shown), overlapped(self._rows, frames)), taken

    def _rows(self, frames: list[Frames]) -> list[Row]:
        settings = self._settings
        pictures = np.stack([fit(each, settings.size, whole=True) for each in frames])
        with torch.no_grad(), precision(settings):
            maps = self._backbone(self._perceive(torch.tensor(pictures).to(settings.device)))
        thumbnails = (fit(each, _THUMBNAIL) for each in pictures)
        return [*zip(thumbnails, maps.half().cpu().numpy(), strict=True)]


def picture_reader(policy: ChunkPolicy, settings: CotrainSettings) -> Pictures:
    is_frozen = isinstance(policy.encoder, EnsembleEncoder)
    return Features(settings, policy) if is_frozen else Pictures(settings)
