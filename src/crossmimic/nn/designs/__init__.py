"""What EgoBridge's rivals add to its transformer."""

from collections.abc import Mapping

from crossmimic.nn.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.nn.designs.atm import TrackPolicy
from crossmimic.nn.designs.egomimic import MaskedPolicy
from crossmimic.nn.designs.mimicplay import PlannedPolicy

_DESIGNS: Mapping[str, type[ChunkPolicy]] = {
    "plain": ChunkPolicy,
    "egomimic": MaskedPolicy,
    "mimicplay": PlannedPolicy,
    "atm": TrackPolicy,
}


def build_policy(spec: ChunkSpec, device: str = "cpu") -> ChunkPolicy:
    return _DESIGNS[spec.network.design](spec, device)
