"""Make a table's recordings."""

from contextlib import closing
from pathlib import Path

from crossmimic.envs.scene import make_env
from crossmimic.experiments import cameras
from crossmimic.experiments.tables import Recording
from crossmimic.tools.record import record, shipped_expert
from crossmimic.training import rollout


def film(recording: Recording, folder: Path) -> None:
    env, look, episodes = recording.env, recording.look, recording.episodes
    if not recording.camera:
        record(
            env,
            folder,
            episodes,
            look=look,
            seed=recording.seed,
            format=recording.format,
            expert=recording.expert,
            size=recording.size,
        )
        return
    folder.mkdir(parents=True)
    store, policy = cameras.CAMERAS[recording.camera], shipped_expert(env)
    with closing(make_env(env, look, cameras.SIZE)) as scene:
        for index in range(episodes):
            seed = rollout.RECORDING_SEEDS + index
            frames = rollout.play(policy, scene, seed, film_size=cameras.SIZE).frames
            store(folder / f"episode_{index:05}", frames, scene.metadata["render_fps"], seed)
