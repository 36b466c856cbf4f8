"""How a co-trained policy sees a source beside the target, on samples that the run has kept."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from crossmimic import ops
from crossmimic.core.types import Body, Vector
from crossmimic.data.chunks import ChunkBatch
from crossmimic.kinematics.projection import Points, TopView, projection
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.ops.discrepancy import pairwise_mse, squared_distances
from crossmimic.report.curves import png

_COLUMNS, _CANDIDATES = 8, 32
_TARGET, _SOURCE, _OTHER = "#d55e00", "#0072b2", "#009e73"


@dataclass(frozen=True)
class Seen:
    body: Body
    batch: ChunkBatch
    features: Tensor
    chunks: Tensor
    """As the alignment compares them."""
    own_actions: Tensor


@dataclass(frozen=True)
class Comparison:
    source: str
    distance: float
    """Wasserstein-2 between the domains' features, over the features' spread."""
    distance_within: float
    """The same between two halves of one domain: what sampling alone causes."""
    features: bytes
    neighbours: bytes
    pairs: bytes


def compare_domains(policy: ChunkPolicy, samples: list[ChunkBatch]) -> list[Comparison]:
    """One comparison per source."""
    if len(samples) == 1:
        return []
    seen = []
    for index, batch in enumerate(samples):
        body, normalizer = policy.bodies[index], policy.normalizers[index]
        features, chunks = _features(policy, index, batch), normalizer.for_pairing(batch.actions)
        seen.append(Seen(body, batch, features, chunks, normalizer.own_actions))
    target, *sources = seen
    return [
        Comparison(
            f"source {number}" if source.body.name in ("", target.body.name) else source.body.name,
            *distances(target.features, source.features),
            _draw_features(target, source),
            _draw_neighbours(target, source),
            _draw_pairs(target, source, policy.bodies[0]),
        )
        for number, source in enumerate(sources, 1)
    ]


def domain_distance(policy: ChunkPolicy, samples: Iterable[ChunkBatch]) -> float:
    """`Comparison.distance`, as a mean over the sources."""
    target, *sources = (_features(policy, index, batch) for index, batch in enumerate(samples))
    return statistics.fmean(distances(target, each)[0] for each in sources)


@torch.no_grad()
def _features(policy: ChunkPolicy, body: int, batch: ChunkBatch) -> Tensor:
    parts = zip(*(each.split(_CANDIDATES) for each in (*batch.images, batch.state)), strict=True)
    features = [policy.features(frames, wrists, {body: state}) for frames, wrists, state in parts]
    return torch.cat(features).cpu()


def distances(target: Tensor, source: Tensor) -> tuple[float, float]:
    """Between the domains and within them, always on half of the samples a side."""
    variance = torch.cat([target, source]).var(0, correction=0).sum() + 1e-12

    def between(a: Tensor, b: Tensor) -> float:
        return float(ops.sinkhorn(squared_distances(a, b) / variance, 1e-4).cost.sqrt())

    def halves(rows: Tensor) -> tuple[Tensor, Tensor]:
        # At random, since neighbouring samples come from the same episode.
        order = _shuffled(len(rows))
        return rows[order[: (len(rows) + 1) // 2]], rows[order[len(rows) // 2 :]]

    (a, b), (c, d) = halves(target), halves(source)
    return (between(a, c) + between(b, d)) / 2, (between(a, b) + between(c, d)) / 2


def _draw_features(target: Seen, source: Seen) -> bytes:
    features = torch.cat([target.features, source.features])
    centred = features - features.mean(0)
    plane = centred @ torch.linalg.svd(centred, full_matrices=False).Vh[:2].T
    figure = Figure((9, 4), dpi=120, layout="constrained")
    axes = figure.add_subplot(xlabel="first principal component", ylabel="second")
    parts = plane.split([len(target.features), len(source.features)])
    for points, name, colour in zip(parts, ("target", "source"), (_TARGET, _SOURCE), strict=True):
        axes.scatter(
            points[:, 0], points[:, 1], s=14, c=colour, alpha=0.7, label=name, linewidths=0
        )
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return png(figure)


def _draw_neighbours(target: Seen, source: Seen) -> bytes:
    shown = _shuffled(len(target.features))[:_COLUMNS]
    nearest = squared_distances(source.features, target.features[shown]).argmin(0)
    figure, grid = _grid(["target", "nearest source"])
    for column, rows in zip(grid, zip(shown, nearest, strict=True), strict=False):
        for axes, seen, row in zip(column, (target, source), rows, strict=True):
            axes.imshow(seen.batch.frames[row].numpy())
    return png(figure)


def _draw_pairs(target: Seen, source: Seen, names: Body) -> bytes:
    """Partners are chosen from as many candidates as a training batch has."""
    shown = _shuffled(len(target.chunks))[:_COLUMNS]
    candidates = _shuffled(len(source.chunks))[:_CANDIDATES]
    chunks = source.chunks[candidates], target.chunks[shown]
    shared = [each[..., source.own_actions] for each in chunks]
    masks = source.batch.mask[candidates], target.batch.mask[shown]
    measures = ops.pairwise_dtw, pairwise_mse
    picks = [candidates[by(shared[0], shared[1], *masks).argmin(0)] for by in measures]
    component = int(source.own_actions[0])

    figure, grid = _grid(["target", "by DTW", "by MSE", "actions"])
    for column, rows in zip(grid, zip(shown, *picks, strict=True), strict=False):
        lines = zip(
            column, (target, source, source), rows, (_TARGET, _SOURCE, _OTHER), strict=False
        )
        for axes, seen, row, colour in lines:
            mask = seen.batch.mask[row]
            chunk = seen.batch.actions[row][mask].numpy()
            view = TopView.of(seen.body, names.action_names)
            paths = view.paths(chunk, names.action_names).values() if view else ()
            _draw_sample(axes, seen.batch.frames[row], paths, colour)
            style = ":" if colour == _OTHER else "-"
            column[-1].plot(seen.chunks[row][mask][:, component], style, c=colour)
    return png(figure)


def draw_inferred(samples: ChunkBatch, rig: Rig) -> bytes:
    """The motion that was inferred from videos, on their frames."""
    figure = Figure((9, 4.5), dpi=120, layout="constrained")
    grid = figure.subplots(3, 6, subplot_kw={"xticks": [], "yticks": []})
    shown = np.linspace(0, len(samples.mask) - 1, grid.size).round().astype(int)
    view = projection(rig)
    for axes, row in zip(grid.flat, shown, strict=True):
        chunk = samples.actions[row][samples.mask[row]].numpy()
        paths = view.paths(chunk, rig.body.action_names).values() if view else _over_time(chunk)
        _draw_sample(axes, samples.frames[row], paths, _TARGET)
    return png(figure)


def _over_time(chunk: Vector) -> list[Points]:
    """What has no place in the picture is drawn from left to right."""
    moves = chunk - chunk[0]
    heights = 0.5 - 0.4 * moves / (np.abs(moves).max() + 1e-9)
    return [np.stack([np.linspace(0.1, 0.9, len(chunk)), each], 1) for each in heights.T]


def _draw_sample(axes: Axes, frame: Tensor, paths: Iterable[Points], colour: str) -> None:
    axes.imshow(frame.numpy(), extent=(0, 1, 1, 0))
    axes.autoscale(False)
    for path in paths:
        axes.plot(*path.T, c="white", lw=2.6)
        axes.plot(*path.T, "o-", c=colour, lw=1.4, ms=3, markevery=[0])


def _grid(labels: list[str]) -> tuple[Figure, list[list[Axes]]]:
    """The axes, column by column."""
    figure = Figure((9, 1.12 * len(labels)), dpi=120, layout="constrained")
    grid = figure.subplots(len(labels), _COLUMNS, subplot_kw={"xticks": [], "yticks": []})
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label, fontsize=8)
    return figure, grid.T.tolist()


def _shuffled(count: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))
