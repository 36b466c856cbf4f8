"""The config.json of `crossmimic export --to lerobot`."""

from dataclasses import dataclass
from typing import NoReturn

from lerobot.configs import PreTrainedConfig

NOT_TRAINED_HERE = "Train with `crossmimic cotrain`, and then `crossmimic export RUN --to lerobot`."


@PreTrainedConfig.register_subclass("crossmimic")
@dataclass
class CrossmimicConfig(PreTrainedConfig):
    # LeRobot puts a robot's joints in this order.
    action_feature_names: list[str] | None = None
    # An imitation policy has none: it must see every frame, so it cannot be served in chunks.
    chunk_size: int | None = None

    observation_delta_indices = action_delta_indices = reward_delta_indices = None

    def validate_features(self) -> None:
        """The policy checks each observation itself."""

    def get_optimizer_preset(self) -> NoReturn:
        raise NotImplementedError(NOT_TRAINED_HERE)

    def get_scheduler_preset(self) -> None:
        return None
