"""Read an episode's rows at other times than their own. A place is a row's index, or between."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossmimic.kinematics import rigid


@dataclass(frozen=True)
class Timeline:
    steps: Tensor
    """Each row's time, in steps of the dataset's rate."""
    last: Tensor
    """For each row, the last one before a gap or the end."""

    @classmethod
    def of(cls, steps: NDArray[np.float64], stretches: Sequence[slice]) -> Self:
        last = torch.zeros(len(steps), dtype=torch.float64)
        for rows in stretches:
            last[rows] = rows.stop - 1
        # Rounded, so that a whole number of steps stays whole.
        return cls(torch.tensor(steps.round(9)), last)

    def ahead(self, rows: Tensor, offsets: Tensor) -> Tensor:
        """The places so many steps after each row. Past a stretch's end, its pace goes on."""
        times, last = self.steps[rows, None] + offsets, self.last[rows, None]
        before = (torch.searchsorted(self.steps, times, right=True) - 1).minimum(last.long())
        periods = self.steps.diff()
        usual = periods.median() if len(periods) else torch.tensor(1.0)
        period = torch.cat([periods, usual[None]])[before].where(before < last, usual)
        return before + (times - self.steps[before]) / period


def between(values: Tensor, places: Tensor, *, turns: bool = False) -> Tensor:
    """Interpolate rows. Past the end, the last one repeats; beside a lost one, all is lost."""
    places = places.clamp(max=len(values) - 1)
    before, after = values[(places + 1e-6).floor().long()], values[(places - 1e-6).ceil().long()]
    share = (places - (places + 1e-6).floor()).to(values.dtype)
    share = share.reshape(*share.shape, *[1] * (values.ndim - 1))
    if not turns:
        return before + share * (after - before)
    after = torch.cat([after[..., :3], rigid.aligned(after[..., 3:], before[..., 3:])], -1)
    place, turn = (before + share * (after - before)).split([3, 4], -1)
    return torch.cat([place, rigid.unit(turn)], -1)


def totals(changes: Tensor, edges: Tensor, last: Tensor) -> Tensor:
    """What the changes add up to from each place in `edges` to the next. Row `last` repeats."""
    rows = (edges + 1e-6).floor().minimum(last).long()
    exact = changes.double().nan_to_num()
    sums = (exact.cumsum(0) - exact)[rows] + (edges - rows)[..., None] * exact[rows]
    return (sums[..., 1:, :] - sums[..., :-1, :]).to(changes.dtype)
