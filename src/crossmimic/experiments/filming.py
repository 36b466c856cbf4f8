"""Make a table's recordings."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from crossmimic.envs.scene import Scene
from crossmimic.experiments import cameras
from crossmimic.experiments.tables import Recording
from crossmimic.tools.record import demonstrator, record
from crossmimic.training import rollout


def film(recording: Recording, folder: Path, env_kwargs: Mapping[str, Any] = {}) -> None:
    env, look, episodes = recording.env, recording.look, recording.episodes
    if not recording.camera:
        record(
            env,
            folder,
            episodes,
            env_kwargs=env_kwargs,
            look=look,
            seed=recording.seed,
            format=recording.format,
            expert=recording.expert,
            embodiment=recording.embodiment,
            size=recording.size,
        )
        return
    folder.mkdir(parents=True)
    store = cameras.CAMERAS[recording.camera]
    with closing(Scene(env, look, cameras.SIZE, env_kwargs).make()) as scene:
        policy = demonstrator(env, scene, recording.expert)
        for index in range(episodes):
            seed = rollout.RECORDING_SEEDS + index
            frames = rollout.play(policy, scene, seed, film_size=cameras.SIZE).frames
            store(folder / f"episode_{index:05}", frames, scene.metadata["render_fps"], seed)
