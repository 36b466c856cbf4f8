"""EgoBridge's rivals on real robots, as its appendix C adapts them to its network."""

from collections.abc import Mapping

from crossmimic.cotraining.methods.atm import Atm
from crossmimic.cotraining.methods.egomimic import EgoMimic
from crossmimic.cotraining.methods.mimicplay import MimicPlay
from crossmimic.cotraining.parts import Parts

PARTS: Mapping[str, Parts] = {
    "plain": Parts(),
    "egomimic": EgoMimic(),
    "mimicplay": MimicPlay(),
    "atm": Atm(),
}
"""By the policy's design."""
