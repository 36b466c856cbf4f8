"""Fill a table, one run per free core of this machine or of a cluster."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from pathlib import Path

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath
from crossmimic.experiments.cluster import ray_pool
from crossmimic.experiments.cores import free_cores, one_thread_pool
from crossmimic.experiments.figures import draw_table
from crossmimic.experiments.jobs import Plan
from crossmimic.experiments.results import Result, current_commit, read_results, store_result
from crossmimic.experiments.tables import TABLES
from crossmimic.experiments.variants import imitation_method
from crossmimic.models.devices import best_device
from crossmimic.training import console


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
    device: str = "auto",
    ray: str | None = None,
    data: StrPath | None = None,
) -> Path:
    """Run what `out` lacks of the table, or of a part of it, and return the file of results."""
    if name not in TABLES:
        raise unknown_name("table", name, TABLES)
    table, file = TABLES[name], Path(results) / f"{name}.csv"
    if workers is not None and workers < 1:
        raise UserError("--workers must be at least 1.")
    read_results(file)
    chosen = list(dict.fromkeys(settings or table.settings))
    for setting in chosen:
        if setting not in table.settings:
            raise unknown_name("setting", setting, table.settings)
    planned = table.seeds_in(preset)
    cells = {
        method: [
            each
            for each in chosen
            if settings or table.settings[each].takes(imitation_method(method))
        ]
        for method in methods or planned
    }

    with _pool(workers, ray, device) as (pool, workers):
        plan = Plan(
            table,
            # Another machine's workers start in another folder.
            Path(out).absolute(),
            preset,
            device,
            background=ray is None and free_cores() >= 2 * workers,
            data=Path(data).absolute() if data else None,
            commit=current_commit(),
        )
        runs = [
            job
            for method, where in cells.items()
            for seed in dict.fromkeys(seeds or planned.get(method, (0,)))
            for job in plan.runs(method, seed, where)
        ]
        for jobs in (plan.preparations(cells), runs):
            for row in _as_finished(map(pool.submit, jobs), workers):
                store_result(file, row)
                console.say(f"{row.method}, {row.setting}, seed {row.seed}: {row.score}")
    draw_table(file)
    return file


@contextmanager
def _pool(workers: int | None, ray: str | None, device: str) -> Iterator[tuple[Executor, int]]:
    if ray is not None:
        with ray_pool(ray, device) as (pool, places):
            yield pool, workers or places
    else:
        # Runs that share a GPU soon fill it.
        workers = workers or (free_cores() if best_device(device) == "cpu" else 1)
        with one_thread_pool(workers) as pool:
            yield pool, workers


def _as_finished(submissions: Iterator[Future[list[Result]]], workers: int) -> Iterator[Result]:
    """Submit no job before a worker is free: Ctrl-C cannot cancel those in the pool's queue."""
    running = set(itertools.islice(submissions, workers))
    while running:
        finished, running = wait(running, return_when=FIRST_COMPLETED)
        for future in finished:
            yield from future.result()
        running.update(itertools.islice(submissions, len(finished)))
