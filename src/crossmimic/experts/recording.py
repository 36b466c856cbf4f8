"""Film an expert. The videos are all that passes from it to a learner."""

from contextlib import closing
from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Policy
from crossmimic.data.video import write_video
from crossmimic.envs.registry import make_env
from crossmimic.run import console, rollout
from crossmimic.run.evaluation import require_fit
from crossmimic.run.folder import require_unused
from crossmimic.run.policies import load_policy, read_policy

_SHIPPED = Path(__file__).with_name("shipped")


def shipped_expert(env: str) -> Policy:
    file = _SHIPPED / f"{env}.safetensors"
    if not file.exists():
        raise UserError(
            f"No expert ships for {env}. Train one with `crossmimic train-expert --env {env} "
            "--out RUN`, then pass --expert RUN."
        )
    return read_policy(file)


def record(
    env: str,
    out: StrPath,
    episodes: int,
    *,
    look: str = "default",
    seed: int = 0,
    expert: StrPath | None = None,
    size: int = 64,
    max_steps: int = rollout.MAX_EPISODE_STEPS,
) -> list[float]:
    """Write one MP4 file per episode, a frame per control step. Returns the episodes' returns."""
    if not 1 <= episodes <= 100_000 or not 0 <= seed < 10_000:
        raise UserError("--episodes must be from 1 to 100000, and --seed from 0 to 9999.")
    if size % 2 or not 32 <= size <= 1024:
        raise UserError(f"--size is {size}. Choose an even number from 32 to 1024.")
    if not 1 <= max_steps <= rollout.MAX_EPISODE_STEPS:
        raise UserError(f"--max-steps must be from 1 to {rollout.MAX_EPISODE_STEPS}.")
    folder, scores = require_unused(out), []
    with closing(make_env(env, look, size)) as scene:
        policy = shipped_expert(env) if expert is None else load_policy(expert)
        require_fit(policy, scene)
        with console.progress_bar("Recording", episodes) as show:
            for index in range(episodes):
                episode_seed = rollout.RECORDING_SEEDS + 100_000 * seed + index
                played = rollout.play(policy, scene, episode_seed, film_size=size, steps=max_steps)
                file = folder / f"episode_{index:05}.mp4"
                write_video(file, played.frames, scene.metadata["render_fps"])
                scores.append(played.score)
                show(index + 1)
    return scores
