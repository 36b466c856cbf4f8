"""The pieces of a comparison. Each keeps what it has finished, so a second call is quick."""

import contextlib
import hashlib
import itertools
import json
import re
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
from crossmimic.core.files import StrPath, write_text
from crossmimic.data.hub import Repository
from crossmimic.envs.registry import find_task
from crossmimic.envs.scene import Env, Scene
from crossmimic.experiments.filming import film
from crossmimic.experiments.results import Result
from crossmimic.experiments.tables import TABLES, CotrainTable, ImitationTable, Recording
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
from crossmimic.training.verdict import Verdict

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
        """Record any demonstrator, and score it, for each method's settings."""
        table, used = self.table, dict.fromkeys(itertools.chain(*cells.values()))
        if isinstance(table, ImitationTable):
            footage = (self._footage(name, each) for each in cells for name in cells[each])
            recordings = [it for each in footage for it in each.values() if not isinstance(it, str)]
            shown = [name for name in used if isinstance(table.videos_of(name), int)]
        else:
            runs = (it for each in cells for it in table.trainings(each, cells[each]).values())
            recordings = [each for run in runs for name in run for each in table.recordings(name)]
            shown = [name for name in used if (env := table.env_of(name)) and find_task(env).expert]
        return [
            *(partial(self._record, each) for each in dict.fromkeys(recordings)),
            *(partial(self._score_player, "expert", name) for name in shown),
            *(partial(self._score_player, "random", name) for name in used if table.scores_random),
        ]

    def runs(self, variant: str, seed: int, settings: Sequence[str]) -> list[Job]:
        """Settings that are amiss show now, before anything is recorded."""
        table, (method, own) = self.table, self.table.variant(variant)
        if isinstance(table, ImitationTable):
            for name in settings:
                given = self._overrides(name, variant) | {"seed": seed}
                imitation_settings.resolve(imitation_method(method), self.preset, given)
            return [partial(self._imitate, variant, seed, name) for name in settings]
        method, options = cotraining_method(method)
        own = {**options, **own}
        cotrain_settings.resolve(method, self.preset, own | {"seed": seed})
        jobs: list[Job] = []
        for run, learned in table.trainings(variant, settings).items():
            data = [[*map(self._path, table.data_of(name))] for name in learned]
            targets = [*dict.fromkeys(self.data if table.brought else each[0] for each in data)]
            if not (first := targets[0]):
                raise UserError(f"This table learns from {table.target}. Give --data.")
            home = Path(first) if isinstance(table.target, Recording) else table.folder
            start = partial(
                cotrain,
                [*filter(None, targets)],
                source=[*dict.fromkeys(path for each in data for path in each[1:])],
                mapping=home / Path(table.mapping).expanduser() if table.mapping else None,
                method=method,
                **self._scene(learned[0]),
                **own,
            )
            scored = [name for name in settings if name in learned]
            jobs.append(partial(self._train, start, run, variant, seed, scored))
        return jobs

    def _imitate(self, variant: str, seed: int, name: str) -> list[Result]:
        suffixed, given, cloned = self.table.variant(variant)[0], self._overrides(name, variant), []
        method, scene = imitation_method(suffixed), self._scene(name)
        if suffixed.endswith(SHORT):
            given |= shortened(imitation_settings.resolve(method, self.preset, given))
        given |= {key: self._path(each) for key, each in self._footage(name, variant).items()}
        if suffixed.endswith(INIT):
            clone = partial(cotrain, given["init"], steps=self._count(_CLONING_STEPS), **scene)
            cloned = self._train(clone, name, "clone", seed, [name])
            given["init"] = self._run_folder(name, "clone", seed)
        start = partial(imitate, method=method, **scene, **given)
        return cloned + self._train(start, name, variant, seed, [name])

    def _scene(self, setting: str) -> dict[str, Any]:
        """As arguments of `imitate` and `cotrain`."""
        table = self.table
        look = table.settings[setting].look
        return {"env": table.env_of(setting), "env_kwargs": table.env_kwargs, "look": look}

    def _make(self, setting: str, look: str) -> Env:
        return Scene(self.table.env_of(setting) or "", look, kwargs=self.table.env_kwargs).make()

    def _overrides(self, name: str, variant: str) -> dict[str, Any]:
        """The table's, then the setting's, then the method's own."""
        table = self.table
        assert isinstance(table, ImitationTable)
        own = table.variant(variant)[1]
        changed = {key: own[key] for key in own if key in table.methods.get(variant, {})}
        preset = table.presets.get(self.preset, {})
        return {**preset, **own, **table.settings[name].overrides, **changed}

    def _footage(self, name: str, variant: str) -> dict[str, Recording | str]:
        """By the argument of `imitate` that takes it."""
        table = self.table
        assert isinstance(table, ImitationTable)
        setting, videos = table.settings[name], table.videos_of(name)
        method, _ = table.variant(variant)
        env, expert = table.env_of(name), self._expert(name)
        size = self._overrides(name, variant).get("size")
        shown = partial(Recording, env=env, look=setting.shown, size=size)
        footage: dict[str, Recording | str] = {
            "videos": shown(episodes=videos, camera=setting.camera, expert=expert)
            if isinstance(videos, int)
            else videos
        }
        if imitation_settings.METHODS[imitation_method(method)].needs_priors:
            if not (table.prior_videos or isinstance(videos, int)):
                raise UserError(f"{method} needs videos that show no skill. Add prior_videos.")
            aimless = shown(episodes=_PRIOR_VIDEOS, seed=1, expert="random")
            footage["prior_videos"] = table.prior_videos or aimless
        if method.endswith(INIT):
            footage["init"] = Recording(
                env=env,
                look=setting.look,
                episodes=_CLONED_EPISODES,
                seed=2,
                expert=expert,
                format="lerobot",
            )
        return footage

    def _expert(self, setting: str) -> str | None:
        expert = self.table.expert_of(setting)
        is_run = expert and (self.table.folder / expert).is_dir()
        return str(self.table.folder / expert) if expert and is_run else expert

    def _path(self, data: Recording | str) -> StrPath:
        if isinstance(data, Recording):
            return self._folder(data)
        if repository := Repository.dataset(data, self.table.folder):
            return str(repository)
        return self.table.folder / Path(data).expanduser()

    def _folder(self, each: Recording) -> Path:
        skill = each.expert if each.expert in (None, "random") else _digest(each.expert)
        kwargs = self.table.env_kwargs and _digest(self.table.env_kwargs)
        parts = (
            each.env,
            kwargs,
            each.look,
            each.embodiment,
            each.camera,
            skill,
            each.size,
            each.format,
        )
        return self._named(*filter(None, parts), self._count(each.episodes))

    def _named(self, *parts: object) -> Path:
        return self.out / re.sub(r"[^\w.-]", "-", "_".join(map(str, parts)))

    def _run_folder(self, name: str, method: str, seed: int) -> Path:
        return self._named(method, name, self.preset, seed)

    def _count(self, wanted: int) -> int:
        # A smoke run of our own tables checks the plumbing, for which one of anything is enough.
        return 1 if self.preset == "smoke" and self.table in TABLES.values() else wanted

    def _record(self, recording: Recording) -> list[Result]:
        folder = self._folder(recording)
        if not folder.exists():
            draft = folder.with_name(f".{folder.name}")
            shutil.rmtree(draft, ignore_errors=True)
            counted = recording.model_copy(update={"episodes": self._count(recording.episodes)})
            film(counted, draft, self.table.env_kwargs)
            draft.rename(folder)
        return []

    def _score_player(self, player: str, setting: str) -> list[Result]:
        name, look = self.table.env_of(setting) or "", self.table.settings[setting].shown
        expert = self._expert(setting) if player == "expert" else player
        episodes = self._count(self.table.episodes)

        def measure() -> Result:
            with contextlib.closing(self._make(setting, look)) as env:
                played = rollout.score(demonstrator(name, env, expert), env, episodes, 0)
            return self._result(player, setting, 0, played)

        asked = _digest(name, look, expert, episodes, self.table.env_kwargs)
        return [_kept(self._named(player, setting, self.preset, f"{asked}.json"), measure)]

    def _train(
        self, start: partial[Path], name: str, method: str, seed: int, settings: Sequence[str]
    ) -> list[Result]:
        folder, table = self._run_folder(name, method, seed), self.table
        self._require_same(start, folder)
        asked = {each: _digest(table.settings[each].look, table.episodes) for each in settings}
        files = {each: folder / f"result_{each}_{asked[each]}.json" for each in settings}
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

    def _require_same(self, start: partial[Path], folder: Path) -> None:
        """A run from before the table was edited must not pass for one of the new table."""
        text = json.dumps([start.args, start.keywords], default=str, sort_keys=True)
        for home in (self.out, self.table.folder):
            text = text.replace(json.dumps(str(home))[1:-1], "")
        file = self.out / f"{folder.name}.asked.json"
        if not (file.exists() and (folder / "config.json").exists()):
            write_text(file, text)
        elif file.read_text(encoding="utf-8") != text:
            raise UserError(
                f"{folder} was trained on other data or settings than are now asked for. Give the "
                "changed method another name, or choose another --out."
            )

    def _score(self, run: Run, method: str, setting: str) -> Result:
        last, stored = run.metrics()[-1], run.config.settings
        look, episodes = self.table.settings[setting].look, self._count(self.table.episodes)
        if env := self.table.env_of(setting):
            played, measure = (
                evaluate(run.path, episodes=episodes, **self._scene(setting)),
                "return",
            )
        elif (verdict := Verdict.of(run)) and verdict.ratio is not None:
            played, measure = rollout.Evaluation([verdict.ratio], None), "error_over_still"
            episodes = len(verdict.episodes)
        else:
            raise UserError(f"{run.path} has no held-out episodes to be scored on. Add an env.")
        curve = run.metrics() if (env, look) == (run.config.env, run.config.look) else []
        return replace(
            self._result(method, setting, stored["seed"], played),
            steps=last["step"],
            episodes=episodes,
            wall_s=round(last["wall_s"]),
            cores=stored["threads"] + stored["background"],
            device=best_device(stored["device"]).partition(":")[0],
            curve={it["step"]: float(console.figure(it[measure])) for it in curve if measure in it},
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


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:8]


def _kept(file: Path, measure: Callable[[], Result]) -> Result:
    if not file.exists():
        write_text(file, _RESULT.dump_json(measure()).decode())
    return _RESULT.validate_json(file.read_bytes())
