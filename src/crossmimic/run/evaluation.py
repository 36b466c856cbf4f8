"""Score a stored run."""

from contextlib import closing

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Policy
from crossmimic.envs.registry import Env, make_env
from crossmimic.envs.simulator import Simulator
from crossmimic.run import rollout
from crossmimic.run.folder import Run
from crossmimic.run.policies import load_policy


def evaluate(
    run: StrPath,
    *,
    env: str | None = None,
    look: str | None = None,
    episodes: int = 10,
    seed: int = 0,
) -> rollout.Evaluation:
    """Play the run's latest policy, by default where it trained. Episode i has the seed `seed` + i.

    The result has `episodes`, `scores`, `mean` and `success`.
    """
    if episodes < 1 or not 0 <= seed < 2**63:
        raise UserError("--episodes must be at least 1, and --seed from 0 to 2**63.")
    config, policy = Run.open(run).config, load_policy(run)
    size = config.settings.get("size", 64)
    with closing(make_env(env or config.env, look or config.look, size)) as scene:
        require_fit(policy, scene)
        return rollout.score(policy, scene, episodes, seed)


def require_fit(policy: Policy, env: Env) -> None:
    simulator = Simulator(env, 1, None)
    offered = (simulator.action_dim, simulator.state_dim if policy.state_dim else 0)
    if (policy.action_dim, policy.state_dim) != offered:
        raise UserError(
            f"The policy has {policy.action_dim} actions and reads {policy.state_dim} numbers of "
            f"state; the environment has {offered[0]} and {offered[1]}. Use the --env it learned."
        )
