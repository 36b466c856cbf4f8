"""What EgoBridge's rivals add to its transformer."""

from crossmimic.models.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.models.parts import design_in


def build_policy(spec: ChunkSpec, device: str = "cpu") -> ChunkPolicy:
    return design_in(__name__, spec.network.design, ChunkPolicy)(spec, device)
