"""Importing this, as LeRobot's commands do, adds the policy and environment types `crossmimic`."""

from lerobot_policy_crossmimic.configuration_crossmimic import CrossmimicConfig
from lerobot_policy_crossmimic.environment import CrossmimicEnv

__all__ = ["CrossmimicConfig", "CrossmimicEnv"]
