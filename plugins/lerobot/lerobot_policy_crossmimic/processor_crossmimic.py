"""A crossmimic policy scales its own inputs and outputs, so LeRobot only renames the cameras."""

from typing import Any

from lerobot.configs import PreTrainedConfig
from lerobot.processor import (
    PolicyProcessorPipeline,
    RenameObservationsProcessorStep,
    policy_action_to_transition,
    transition_to_policy_action,
)


def make_crossmimic_pre_post_processors(
    config: PreTrainedConfig, preprocessor_overrides: dict[str, Any] | None = None, **_: Any
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
    renaming = (preprocessor_overrides or {}).get("rename_observations_processor", {})
    return (
        PolicyProcessorPipeline([RenameObservationsProcessorStep(**renaming)]),
        PolicyProcessorPipeline(
            [], to_transition=policy_action_to_transition, to_output=transition_to_policy_action
        ),
    )


# LeRobot looks for each of the two names.
make_crossmimic_pre_post_processors_from_pretrained = make_crossmimic_pre_post_processors
