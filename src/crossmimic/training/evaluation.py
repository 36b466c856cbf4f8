"""Score a stored run."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Policy
from crossmimic.envs.observations import sensor_columns
from crossmimic.envs.scene import Env, EnvLike
from crossmimic.envs.simulator import Simulator, read_proprioception, wrist_cameras
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.pixel_policy import PixelPolicy
from crossmimic.models.policy import ActorPolicy
from crossmimic.training import rollout
from crossmimic.training.folder import Run
from crossmimic.training.policies import load_policy


def evaluate(
    run: StrPath,
    *,
    env: EnvLike | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    look: str | None = None,
    episodes: int = 10,
    seed: int = 0,
) -> rollout.Evaluation:
    """Play the run's latest policy, by default where it trained. Episode i has the seed `seed` + i.

    The result has `episodes`, `scores`, `mean`, `success` and `refused`.
    """
    if episodes < 1 or not 0 <= seed < 2**63:
        raise UserError("--episodes must be at least 1, and --seed from 0 to 2**63.")
    policy, scene = load_policy(run), Run.open(run).scene(env)
    kwargs = scene.kwargs if env_kwargs is None else env_kwargs
    with closing(replace(scene, look=look or scene.look, kwargs=kwargs).make()) as made:
        require_fit(policy, made, f"The policy of {run}")
        return rollout.score(policy, made, episodes, seed)


def require_fit(policy: Policy, env: Env, subject: str) -> None:
    simulator = Simulator(env, 1, None)
    state_dim = simulator.state_dim
    if policy.observes == "pixels+state":
        state_dim = read_proprioception(env, env.observation_space.sample()).size
    if isinstance(policy, PixelPolicy):
        state_dim = sum(map(len, sensor_columns(env, [*policy.sensors]).values()))
    offered = (simulator.action_dim, state_dim if policy.state_dim else 0)
    if (policy.action_dim, policy.state_dim) != offered:
        raise UserError(
            f"{subject} has {policy.action_dim} actions and reads {policy.state_dim} numbers of "
            f"state; the environment has {offered[0]} and {offered[1]}. Use an --env that fits."
        )
    if isinstance(policy, ActorPolicy | ChunkPolicy):
        first = policy.spec.first_choice if isinstance(policy, ActorPolicy) else None
        if first != simulator.commands.first_choice:
            raise UserError(
                f"{subject} has other actions than the environment's {env.action_space}. "
                "Use an --env that fits."
            )
    if not isinstance(policy, ChunkPolicy):
        return
    inputs, body = policy.spec.inputs, policy.rig.spec.body
    lacking = [key for key in inputs.cameras[1:] if key not in wrist_cameras(env)]
    if more := [*lacking, *(inputs.vectors.keys() - inputs.state.keys())]:
        raise UserError(
            f"{subject} also needs {more[0]}, which the environment does not give. "
            "Use an --env that gives it, or train again with `wrists = []` in a --mapping."
        )
    for kind in ("action_names", "state_names"):
        own, asked = (getattr(each, kind) for each in (body, env.metadata.get("body", body)))
        if own != asked and set(own) == set(asked):
            raise UserError(
                f"{subject} has ({', '.join(own)}) where the environment has "
                f"({', '.join(asked)}). Store the columns in the environment's order."
            )
