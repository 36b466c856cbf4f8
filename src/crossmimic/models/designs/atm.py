"""ATM's policy acts on features that were learned by predicting how the picture's points move."""

from collections.abc import Mapping

import torch
from torch import Tensor

from crossmimic.core.columns import TRACK_POINTS, TRACK_TIMES
from crossmimic.models.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.models.transformer import DecoderHead


class TrackPolicy(ChunkPolicy):
    def __init__(self, spec: ChunkSpec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        with torch.device(device):
            # A token per point, which predicts all of that point's track.
            network = spec.network.model_copy(update={"horizon": TRACK_POINTS})
            self.track_head = DecoderHead(torch.zeros(2 * TRACK_TIMES, dtype=torch.bool), network)
        self.to(device).eval()

    def features(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        with torch.no_grad():
            return super().features(frames, wrists, states)

    def tracks(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        """(batch, times, points, 2)."""
        by_point = self.track_head.sample(super().features(frames, wrists, states), 0)
        return by_point.reshape(-1, TRACK_POINTS, TRACK_TIMES, 2).transpose(1, 2)
