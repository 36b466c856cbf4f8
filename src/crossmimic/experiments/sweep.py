"""Fill a table, one run per free core of this machine or of a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath
from crossmimic.experiments.cluster import ray_cluster
from crossmimic.experiments.figures import draw_table
from crossmimic.experiments.jobs import Plan
from crossmimic.experiments.pool import Pool, free_cores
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

    with _pool(workers, ray, device) as pool:
        plan = Plan(
            table,
            # Another machine's workers start in another folder.
            Path(out).absolute(),
            preset,
            device,
            background=ray is None and free_cores() >= 2 * pool.size,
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
            pool.run(jobs, partial(_store, file))
    draw_table(file)
    return file


@contextmanager
def _pool(workers: int | None, ray: str | None, device: str) -> Iterator[Pool]:
    if ray is not None:
        with ray_cluster(ray, device) as (cluster, places):
            yield Pool(workers or places, cluster)
    else:
        # Runs that share a GPU soon fill it.
        yield Pool(workers or (free_cores() if best_device(device) == "cpu" else 1))


def _store(file: Path, rows: list[Result]) -> None:
    for row in rows:
        store_result(file, row)
        console.say(f"{row.method}, {row.setting}, seed {row.seed}: {row.score}")
