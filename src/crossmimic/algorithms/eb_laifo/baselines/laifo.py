"""LAIfO: the same learner on colours, without and with their augmentation."""

from crossmimic.algorithms.eb_laifo.config import Method

LAIFO = Method({"perception": "rgb"})
LAIFO_AUG = Method(
    {
        **LAIFO.defaults,
        "augment_control": True,
        "augment_reward": True,
        "discriminator_learning_rate": 4e-4,
    }
)
