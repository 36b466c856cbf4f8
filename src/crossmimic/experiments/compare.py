"""Run a table of methods, settings and seeds: one run per free core, here or on a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath, write_text
from crossmimic.experiments.cluster import ray_cluster
from crossmimic.experiments.figures import draw_table
from crossmimic.experiments.jobs import Plan
from crossmimic.experiments.pool import Pool, free_cores
from crossmimic.experiments.results import Result, current_commit, read_results, store_result
from crossmimic.experiments.summary import Summary
from crossmimic.experiments.tables import TABLES, CotrainTable, ImitationTable, read_table
from crossmimic.experiments.variants import imitation_method
from crossmimic.models.devices import best_device
from crossmimic.training import console


def compare(table: StrPath | Mapping[str, Any], out: StrPath, **options: Any) -> Summary:
    """Train and score what `out` lacks of a comparison, and return its rows.

    Args:
        table: a TOML file, or the same as a dictionary.
        out: the folder for the runs, results.csv, results.png and summary.txt.
        options: `methods`, `settings`, `seeds`, `preset`, `workers`, `device` or `ray`.
    """
    summary = _fill(read_table(table), out, Path(out, "results.csv"), **options)
    write_text(Path(out, "summary.txt"), f"{summary}\n")
    return summary


def sweep(name: str, out: StrPath, *, results: StrPath = "results", **options: Any) -> Path:
    """The same for one of our own tables. Returns its file in `results`."""
    if name not in TABLES:
        raise unknown_name("table", name, TABLES)
    file = Path(results, f"{name}.csv")
    console.say(str(_fill(TABLES[name], out, file, **options)))
    return file


def _fill(
    table: ImitationTable | CotrainTable,
    out: StrPath,
    file: Path,
    *,
    preset: str | None = None,
    methods: Sequence[str] | None = None,
    settings: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    data: StrPath | None = None,
) -> Summary:
    if workers is not None and workers < 1:
        raise UserError("--workers must be at least 1.")
    read_results(file)
    chosen, preset = list(dict.fromkeys(settings or table.settings)), preset or table.preset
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
    results: list[Result] = []

    def store(rows: list[Result]) -> None:
        for row in rows:
            store_result(file, row)
            console.say(f"{row.method}, {row.setting}, seed {row.seed}: {row.score}")
        results.extend(rows)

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
            pool.run(jobs, store)
    unit = "updates" if isinstance(table, CotrainTable) else "control steps"
    draw_table(file, unit, "return" if table.env else "held-out error over holding still")
    return Summary.of(results, [*cells], "Return" if table.env else "Error over blind guess")


@contextmanager
def _pool(workers: int | None, ray: str | None, device: str) -> Iterator[Pool]:
    if ray is not None:
        with ray_cluster(ray, device) as (cluster, places):
            yield Pool(workers or places, cluster)
    else:
        # Runs that share a GPU soon fill it.
        yield Pool(workers or (free_cores() if best_device(device) == "cpu" else 1))
