"""Fill a table, one run per free core."""

import contextlib
import itertools
import multiprocessing
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath, write_text
from crossmimic.envs.registry import make_env
from crossmimic.experts.recording import record, shipped_expert
from crossmimic.imitation.settings import resolve
from crossmimic.imitation.training import imitate
from crossmimic.recipes.cores import free_cores
from crossmimic.recipes.results import Result, current_commit, read_results, store_result
from crossmimic.recipes.resuming import resume
from crossmimic.recipes.tables import TABLES, Table
from crossmimic.run import console, rollout
from crossmimic.run.evaluation import evaluate
from crossmimic.run.folder import Run

_RESULT = TypeAdapter(Result)
# A smoke sweep checks the plumbing, for which one episode is enough.
_SMOKE_EPISODES = 1


@dataclass(frozen=True)
class _Job:
    table: Table
    method: str
    setting: str
    preset: str
    seed: int
    device: str
    out: Path
    commit: str

    @property
    def folder(self) -> Path:
        return self.out / f"{self.method}_{self.setting}_{self.preset}_{self.seed}"

    @property
    def videos(self) -> Path:
        return self.out / f"videos_{self.setting}_{self.preset}"

    def count(self, episodes: int) -> int:
        return _SMOKE_EPISODES if self.preset == "smoke" else episodes

    def result(self, scores: rollout.Evaluation) -> Result:
        return Result(
            method=self.method,
            setting=self.setting,
            preset=self.preset,
            seed=self.seed,
            steps=None,
            episodes=scores.episodes,
            score=round(scores.mean, 1),
            success=scores.success,
            wall_s=None,
            cores=1,
            device="cpu",
            commit=self.commit,
        )


def sweep(
    name: str,
    out: StrPath,
    *,
    results: StrPath = "results",
    preset: str = "fast",
    methods: Sequence[str] | None = None,
    settings: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    workers: int | None = None,
    device: str = "cpu",
) -> Path:
    """Run what `out` lacks of the table, or of a part of it, and return the file of results."""
    if name not in TABLES:
        raise unknown_name("table", name, TABLES)
    table, file, commit = TABLES[name], Path(results) / f"{name}.csv", current_commit()
    if workers is not None and workers < 1:
        raise UserError("--workers must be at least 1.")
    read_results(file)
    jobs: dict[Path, _Job] = {}
    for setting in settings or table.settings:
        if setting not in table.settings:
            raise unknown_name("setting", setting, table.settings)
        for method in methods or table.seeds:
            for seed in seeds or table.seeds.get(method, (0,)):
                resolve(method, preset, {"seed": seed})
                job = _Job(table, method, setting, preset, seed, device, Path(out), commit)
                jobs[job.folder] = job

    # A fresh process per job, so that no run inherits another's state.
    context = multiprocessing.get_context("spawn")
    workers = workers or free_cores()
    with ProcessPoolExecutor(workers, context, max_tasks_per_child=1) as pool:
        try:
            per_setting = {job.setting: job for job in jobs.values()}
            for work, batch in ((_film, per_setting), (_train, jobs)):
                for row in _as_finished((pool.submit(work, j) for j in batch.values()), workers):
                    store_result(file, row)
                    console.say(f"{row.method}, {row.setting}, seed {row.seed}: {row.score}")
        except BaseException:
            # SIGTERM makes a run save, so the same command goes on from there.
            for process in multiprocessing.active_children():
                process.terminate()
            raise
    return file


def _as_finished(submissions: Iterator[Future[Result]], workers: int) -> Iterator[Result]:
    """Submit no job before a worker is free: Ctrl-C cannot cancel those in the pool's queue."""
    running = set(itertools.islice(submissions, workers))
    while running:
        finished, running = wait(running, return_when=FIRST_COMPLETED)
        for future in finished:
            yield future.result()
        running.update(itertools.islice(submissions, len(finished)))


def _film(job: _Job) -> Result:
    table, look = job.table, job.table.settings[job.setting][0]
    stored = job.videos / "result.json"
    if not stored.exists():
        draft = job.videos.with_name(f".{job.videos.name}")
        shutil.rmtree(draft, ignore_errors=True)
        record(table.env, draft, job.count(table.videos), look=look)
        with contextlib.closing(make_env(table.env, look)) as env:
            scores = rollout.score(shipped_expert(table.env), env, job.count(table.episodes), 0)
        result = replace(job.result(scores), method="expert", seed=0)
        write_text(draft / stored.name, _RESULT.dump_json(result).decode())
        draft.rename(job.videos)
    return _RESULT.validate_json(stored.read_bytes())


def _train(job: _Job) -> Result:
    stored = job.folder / "result.json"
    if not stored.exists():
        console.say(f"Training {job.folder}")
        with (
            (job.out / f"{job.folder.name}.log").open("a", encoding="utf-8") as log,
            contextlib.redirect_stderr(log),
        ):
            _finish(job)
        run = Run.open(job.folder)
        last, settings = run.metrics()[-1], run.config.settings
        scores = evaluate(job.folder, episodes=job.count(job.table.episodes))
        result = replace(
            job.result(scores),
            steps=last["step"],
            wall_s=round(last["wall_s"]),
            cores=settings["threads"],
            device=settings["device"],
        )
        write_text(stored, _RESULT.dump_json(result).decode())
    return _RESULT.validate_json(stored.read_bytes())


def _finish(job: _Job) -> None:
    if (job.folder / "config.json").exists():
        resume(job.folder)
        return
    imitate(
        job.videos,
        job.table.env,
        job.folder,
        look=job.table.settings[job.setting][1],
        method=job.method,
        preset=job.preset,
        seed=job.seed,
        device=job.device,
    )
