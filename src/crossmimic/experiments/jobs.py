"""The pieces of a sweep. Each keeps what it has finished, so a second call is quick."""

import contextlib
import itertools
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from crossmimic.algorithms.eb_laifo import config as imitation_settings
from crossmimic.algorithms.eb_laifo.train import imitate
from crossmimic.algorithms.egobridge import config as cotrain_settings
from crossmimic.algorithms.egobridge.train import cotrain
from crossmimic.core.errors import UserError
from crossmimic.core.files import write_text
from crossmimic.envs.registry import find_task
from crossmimic.envs.scene import make_env
from crossmimic.experiments.filming import film
from crossmimic.experiments.results import Result
from crossmimic.experiments.tables import CotrainTable, ImitationTable, Recording
from crossmimic.experiments.variants import (
    INIT,
    SHORT,
    cotraining_method,
    imitation_method,
    shortened,
)
from crossmimic.models.devices import best_device
from crossmimic.tools.record import demonstrator
from crossmimic.tools.resume import resume
from crossmimic.training import console, rollout
from crossmimic.training.evaluation import evaluate
from crossmimic.training.folder import Run

Job = Callable[[], list[Result]]

_PRIOR_VIDEOS = 20
_CLONED_EPISODES, _CLONING_STEPS = 5, 2000
_RESULT = TypeAdapter(Result)


@dataclass(frozen=True)
class Plan:
    table: ImitationTable | CotrainTable
    out: Path
    preset: str
    device: str
    background: bool
    """Whether each run has a second core."""
    data: Path | None
    commit: str

    def preparations(self, cells: Mapping[str, Sequence[str]]) -> list[Job]:
        """Record the demonstrator, and score it, for each method's settings."""
        if isinstance(self.table, ImitationTable):
            recordings = [
                recording
                for method, settings in cells.items()
                for setting in settings
                for recording in self._footage(setting, method).values()
            ]
        else:
            recordings = self.table.recordings
        jobs: list[Job] = [partial(self._record, each) for each in dict.fromkeys(recordings)]
        used = dict.fromkeys(itertools.chain(*cells.values()))
        players = "expert", *["random"] * self.table.scores_random
        return jobs + [partial(self._score_player, each, name) for name in used for each in players]

    def runs(self, variant: str, seed: int, settings: Sequence[str]) -> list[Job]:
        table = self.table
        if isinstance(table, ImitationTable):
            imitation_settings.resolve(imitation_method(variant), self.preset, {"seed": seed})
            return [partial(self._imitate, variant, seed, name) for name in settings]
        method, options = cotraining_method(variant)
        cotrain_settings.resolve(method, self.preset, {"seed": seed})
        target = self.data if isinstance(table.target, str) else self._folder(table.target)
        if target is None:
            raise UserError(f"This table learns from {table.target}. Give --data.")
        sources = [*map(self._folder, table.sources)]
        mapping = target / table.mapping if table.mapping else None
        given = {"method": method, **options}
        start = partial(cotrain, target, source=sources, mapping=mapping, env=table.env, **given)
        return [partial(self._train, start, table.env, variant, seed, settings)]

    def _imitate(self, variant: str, seed: int, name: str) -> list[Result]:
        method, given, cloned = imitation_method(variant), self._overrides(name), []
        env, look = self.table.env_of(name), self.table.settings[name].look
        if variant.endswith(SHORT):
            with contextlib.closing(make_env(env, look)) as trial:
                whole = imitation_settings.resolve(
                    method, self.preset, given, trial.metadata, find_task(env).imitate_defaults
                )
            given |= shortened(whole)
        given |= {key: self._folder(each) for key, each in self._footage(name, variant).items()}
        if variant.endswith(INIT):
            steps = self._count(_CLONING_STEPS)
            clone = partial(cotrain, given["init"], env=env, look=look, steps=steps)
            cloned = self._train(clone, name, "clone", seed, [name])
            given["init"] = self._run_folder(name, "clone", seed)
        start = partial(imitate, env=env, look=look, method=method, **given)
        return cloned + self._train(start, name, variant, seed, [name])

    def _overrides(self, name: str) -> dict[str, Any]:
        assert isinstance(self.table, ImitationTable)
        return {**self.table.presets.get(self.preset, {}), **self.table.settings[name].overrides}

    def _footage(self, name: str, variant: str) -> dict[str, Recording]:
        """By the argument of `imitate` that takes it."""
        setting, size = self.table.settings[name], self._overrides(name).get("size")
        env = self.table.env_of(name)
        shown = partial(Recording, env=env, look=setting.shown, size=size)
        footage = {
            "videos": shown(episodes=setting.videos, camera=setting.camera, expert=setting.expert)
        }
        if imitation_settings.METHODS[imitation_method(variant)].needs_priors:
            footage["prior_videos"] = shown(episodes=_PRIOR_VIDEOS, seed=1, expert="random")
        if variant.endswith(INIT):
            footage["init"] = Recording(
                env=env,
                look=setting.look,
                episodes=_CLONED_EPISODES,
                seed=2,
                expert=setting.expert,
                format="lerobot",
            )
        return footage

    def _folder(self, each: Recording) -> Path:
        skill = "random" * (each.expert == "random")
        parts = each.env, each.look, each.camera, skill, each.size, each.format
        return self.out / "_".join(map(str, [*filter(None, parts), self._count(each.episodes)]))

    def _run_folder(self, name: str, method: str, seed: int) -> Path:
        return self.out / f"{method}_{name}_{self.preset}_{seed}"

    def _count(self, wanted: int) -> int:
        # A smoke sweep checks the plumbing, for which one of anything is enough.
        return 1 if self.preset == "smoke" else wanted

    def _record(self, recording: Recording) -> list[Result]:
        folder = self._folder(recording)
        if not folder.exists():
            draft = folder.with_name(f".{folder.name}")
            shutil.rmtree(draft, ignore_errors=True)
            film(recording.model_copy(update={"episodes": self._count(recording.episodes)}), draft)
            draft.rename(folder)
        return []

    def _score_player(self, player: str, setting: str) -> list[Result]:
        name, chosen = self.table.env_of(setting), self.table.settings[setting]

        def measure() -> Result:
            with contextlib.closing(make_env(name, chosen.shown)) as env:
                policy = demonstrator(name, env, chosen.expert if player == "expert" else player)
                played = rollout.score(policy, env, self._count(self.table.episodes), 0)
            return self._result(player, setting, 0, played)

        return [_kept(self.out / f"{player}_{name}_{setting}_{self.preset}.json", measure)]

    def _train(
        self, start: Callable[..., Path], name: str, method: str, seed: int, settings: Sequence[str]
    ) -> list[Result]:
        folder = self._run_folder(name, method, seed)
        files = {setting: folder / f"result_{setting}.json" for setting in settings}
        if not all(map(Path.exists, files.values())):
            console.say(f"Training {folder}")
            with (
                (self.out / f"{folder.name}.log").open("a", encoding="utf-8") as log,
                contextlib.redirect_stderr(log),
            ):
                if (folder / "config.json").exists():
                    resume(folder)
                else:
                    start(
                        out=folder,
                        preset=self.preset,
                        seed=seed,
                        device=self.device,
                        background=self.background,
                    )
        run = Run.open(folder)
        score = partial(self._score, run, method)
        return [_kept(file, partial(score, setting)) for setting, file in files.items()]

    def _score(self, run: Run, method: str, setting: str) -> Result:
        last, stored = run.metrics()[-1], run.config.settings
        look, episodes = self.table.settings[setting].look, self._count(self.table.episodes)
        curve = run.metrics() if run.config.kind == "imitate" else []
        played = evaluate(run.path, look=look, episodes=episodes)
        return replace(
            self._result(method, setting, stored["seed"], played),
            steps=last["step"],
            wall_s=round(last["wall_s"]),
            cores=stored["threads"] + stored["background"],
            device=best_device(stored["device"]).partition(":")[0],
            curve={row["step"]: round(row["return"], 1) for row in curve},
        )

    def _result(self, method: str, setting: str, seed: int, played: rollout.Evaluation) -> Result:
        return Result(
            method=method,
            setting=setting,
            preset=self.preset,
            seed=seed,
            steps=None,
            episodes=played.episodes,
            score=float(console.figure(played.mean)),
            success=played.success,
            wall_s=None,
            cores=1,
            device="cpu",
            commit=self.commit,
            scores=[round(score, 6) for score in played.scores],
        )


def _kept(file: Path, measure: Callable[[], Result]) -> Result:
    if not file.exists():
        write_text(file, _RESULT.dump_json(measure()).decode())
    return _RESULT.validate_json(file.read_bytes())
