"""A method for `crossmimic cotrain`: EgoBridge, whose features must also tell the last action.

To offer it as `--method lookahead`, put this file in a package whose pyproject.toml has:

    [project.entry-points."crossmimic.cotrain_methods"]
    lookahead = "cotrain_method:METHOD"

`crossmimic.load_policy` opens its runs wherever that package is installed.
"""

from torch import Tensor, nn

from crossmimic.algorithms.egobridge.config import Method
from crossmimic.algorithms.egobridge.policy import CotrainPolicy, sample_means
from crossmimic.data.chunks import ChunkBatch
from crossmimic.models.chunk_policy import ChunkSpec


class LookaheadPolicy(CotrainPolicy):
    def __init__(self, spec: ChunkSpec) -> None:
        super().__init__(spec)
        self.lookahead = nn.Linear(self.encoder.feature_dim, len(self.bodies[0].action_names))

    def auxiliary_losses(self, target: ChunkBatch, features: Tensor) -> dict[str, Tensor]:
        last = self.normalizers[0].actions(target.actions, target.state)[:, -1]
        errors = (self.lookahead(features) - last.nan_to_num()).square()
        return {"lookahead": sample_means(errors, last.isfinite() & target.mask[:, -1:])}


METHOD = Method(settings={"alpha": 0.01}, requires={"policy": "keypoints"}, policy=LookaheadPolicy)
